"""Each channel's signal, and the modes against the model."""

from collections.abc import Iterator

import numpy as np

from spanwatch.baseline.show import wiring_faults
from spanwatch.commissioning.findings import Check
from spanwatch.coverage import Coverage
from spanwatch.joints import joints_advice
from spanwatch.measurement import measure
from spanwatch.modelling.loading import load_surrogate
from spanwatch.settings.site import Deck, Site
from spanwatch.windows import Window
from spanwatch_models.assessment.series import Series
from spanwatch_models.errors import InputError
from spanwatch_models.inference.calibration import calibrate, model_modes
from spanwatch_models.modal.results import ChannelFault, FaultKind, Identification
from spanwatch_models.modal.tracking import References
from spanwatch_models.novelty.temperature import Temperature
from spanwatch_models.surrogate.runtime import Surrogate

FAR_FROM_DRAWINGS = 0.15  # in frequency; a built deck is seldom a third stiffer or softer than its drawings
ENOUGH_FOR_MODES_S = 240
LONGER = "Check again under traffic, with more --seconds, or beside the running daemon."
REMEDIES: dict[FaultKind, str] = {
    "dead": "Check the sensor, its cable, its supply and its input.",
    "stuck": "Check its cable and its input.",
    "clipped": "Widen its range, or fit a less sensitive sensor.",
    "spiky": "Check its plugs and its shield.",
    "gapped": "Check that the logger records it, under this name.",
    "offset": "Check its mounting and its coupling.",
    "wrong_unit": "Check its sensitivity too.",
    "clock": "Give all channels one sample clock.",
}
WIRING_REMEDIES = {
    "swapped": "Exchange their cables, or their places in the site file.",
    "reversed": "Turn it round, or change its `inverted`.",
    "times": "Check its sensitivity and unit.",
}


def part_of(site: Site, deck: Deck, part: str) -> str:
    return f"{part} {deck.id}" if len(site.all_decks) > 1 else part


def check_model(site: Site, deck: Deck) -> Iterator[Check]:
    if load_surrogate(deck):
        message = f"{deck.surrogate_path.name} is whole, and was made for this site file."
        yield Check(part_of(site, deck, "model"), "ok", message)
    else:
        message = "There is none, so a change will be seen but not placed. For a girder, add [bridge]."
        yield Check(part_of(site, deck, "model"), "warning", message)


def check_decks(site: Site, window: Window) -> Iterator[Check]:
    for deck, measured in zip(site.all_decks, measure(site.all_decks, window, Coverage.of(window)).decks, strict=True):
        if (found := measured.identification) is None:
            yield from (_faulty(deck, fault) for fault in measured.faults)
            yield Check(part_of(site, deck, "modes"), "fix", measured.problem)
        elif advice := joints_advice(deck, window.samples[:, deck.columns], window.rate_hz, found):
            yield from _channels(deck, found, {})  # the model is wrong, so nothing is set against it
            yield Check(part_of(site, deck, "joints"), "fix", advice)
        else:
            yield from _check_deck(site, deck, found)


def _check_deck(site: Site, deck: Deck, found: Identification) -> Iterator[Check]:
    try:
        surrogate, miswired = load_surrogate(deck), wiring_faults(site, deck, found)
    except InputError:  # the lines of the model and the database say why
        surrogate, miswired = None, None
    yield from _channels(deck, found, miswired or {})
    yield _modes(part_of(site, deck, "modes"), found, None if miswired else surrogate)
    if miswired is None:
        message = "Without a model or a baseline and two modes, reversed or swapped channels cannot be seen."
        yield Check(part_of(site, deck, "wiring"), "warning", f"{message} Tap the deck beside each sensor.")
    elif not miswired:
        yield Check(
            part_of(site, deck, "wiring"), "ok", "The shapes show no reversed, swapped or wrongly scaled channel."
        )


def _channels(deck: Deck, found: Identification, miswired: dict[str, str]) -> Iterator[Check]:
    for column, name in enumerate(deck.channel_names):
        faults = [_faulty(deck, fault) for fault in found.faults if fault.channel == column]
        if words := miswired.get(name):
            remedies = " ".join(remedy for word, remedy in WIRING_REMEDIES.items() if word in words)
            faults.append(Check(f"channel {name}", "fix", f"It {words}. {remedies}"))
        level = f"{found.channel_rms[column]:.2g} m/s² RMS below {found.max_frequency_hz:g} Hz."
        yield from faults or [Check(f"channel {name}", "ok", level)]


def _faulty(deck: Deck, fault: ChannelFault) -> Check:
    message = f"It {fault.cause}. {REMEDIES.get(fault.kind, '')}".strip()
    return Check(f"channel {deck.channel_names[fault.channel]}", "fix" if fault.excluded else "warning", message)


def _modes(part: str, found: Identification, surrogate: Surrogate | None) -> Check:
    if not found.modes:
        message = f"None was found below {found.max_frequency_hz:g} Hz in {found.duration_s:.0f} s. {LONGER}"
        if found.duration_s < ENOUGH_FOR_MODES_S:
            return Check(part, "warning", message)
        return Check(part, "fix", f"{message} If the bridge is stiffer, raise identification.max_frequency_hz.")
    listed = f"Found at {', '.join(f'{mode.frequency_hz:.2f}' for mode in found.modes)} Hz."
    if surrogate is None:
        return Check(part, "ok", listed)
    window = Series.of(0, found, Temperature())
    measured = References(window.log_hz[0], window.shapes[0])
    calibration = calibrate(surrogate, measured, np.ones(len(found.modes), bool), window.live[0])
    paired = calibration.paired
    if 2 * paired.sum() < len(paired):
        remedy = "Check [bridge] and the channels' positions against `spanwatch model modes`."
        return Check(part, "fix", f"{listed} The model explains only {paired.sum()} of them. {remedy}")
    gap = np.expm1(np.median(measured.log_hz[paired] - model_modes(surrogate).log_hz[calibration.columns[paired]]))
    side = "above" if gap > 0 else "below"
    fit = f"{listed} The model explains {paired.sum()} of {len(paired)}; they lie {100 * abs(gap):.1f} % {side} it."
    if abs(gap) > FAR_FROM_DRAWINGS:
        return Check(part, "warning", f"{fit} Check [bridge], or run `spanwatch model calibrate`.")
    return Check(part, "ok", fit)
