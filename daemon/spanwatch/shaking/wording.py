"""An event in plain words, and as the grounds of an alert."""

from spanwatch.alerts.grounds import Grounds
from spanwatch.alerts.wording import local_time
from spanwatch.settings.site import Site
from spanwatch.shaking.event import Shaking
from spanwatch.strict_json import iso_utc


def sentence(site: Site, shaking: Shaking) -> str:
    when, peak = local_time(site, shaking.started), f"{shaking.peak_m_s2:.2g} m/s² at {shaking.peak_channel}"
    if shaking.stage == "shaking":
        return f"The bridge is shaking, since {when}: {peak} so far."
    facts = f"The bridge shook for {shaking.duration_s:.0f} s at {when}, probably from an {shaking.likely}: {peak}."
    return f"{facts} {_outcome(shaking)}".strip()


def _outcome(shaking: Shaking) -> str:
    falls = [-mode["change"] for mode in shaking.modes if mode["fallen"]]
    match shaking.outcome:
        case "fallen":
            return f"{len(falls)} of {len(shaking.modes)} modes have fallen since, by up to {100 * max(falls):.1f} %."
        case "unchanged":
            return f"None of its {len(shaking.modes)} modes has fallen since."
        case "unknown":
            return "Too few modes were found both before and after it to tell whether it has changed."
    return ""


def fallen_modes(site: Site, shaking: Shaking, deck_id: str) -> Grounds:
    return Grounds(
        kind="shaking",
        subjects=(iso_utc(shaking.started),),
        severity="critical",
        message=sentence(site, shaking),
        evidence=tuple(
            f"The mode at {mode['before_hz']:.3f} Hz is now at {mode['after_hz']:.3f} Hz "
            f"({100 * mode['change']:+.1f} ± {100 * mode['change_std']:.1f} %)."
            for mode in shaking.modes
            if mode["fallen"] and mode["deck"] == deck_id
        ),
        rivals=(
            "Traffic that has stopped on the deck adds mass, which lowers the modes too.",
            "Bearings and soil soften in strong shaking, and may recover within hours.",
        ),
        next_step="Inspect the bridge now. The next verdicts will say whether the change lasts, and where it is.",
    )
