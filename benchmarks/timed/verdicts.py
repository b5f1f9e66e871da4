"""The step from one window's modes to its verdict and posterior, on a sound and on a newly damaged bridge."""

from functools import partial
from pathlib import Path

from campaign import Campaign, perturbed
from spanwatch.settings.site import BaselineSettings, load_site
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.memory import Memory
from timed import made, statement
from timed.model import BRIDGES, built, write_site

SEED = 3
CRACK = {"kind": "loss", "regions": [7], "loss": 0.15}


def site_of(path):
    return load_site(path).model_copy(update={"baseline": BaselineSettings(days=2)})


def learn(site_file, path):
    campaign = Campaign.after_baseline(site_of(site_file), SEED, perturbed)
    path.write_bytes(campaign.baseline.to_bytes())
    path.with_suffix(".memory").write_bytes(campaign.memory.to_bytes())


def resumed(path):
    path = Path(path)
    campaign = Campaign.new(site_of(path.with_name("site.toml")), SEED, perturbed)
    campaign.baseline, campaign.windows = Baseline.from_bytes(path.read_bytes()), campaign.deck.baseline_windows
    campaign.memory = Memory.from_bytes(path.with_suffix(".memory").read_bytes())
    return campaign


def cases(folder):
    for size, (name, spans, per_span) in BRIDGES.items():
        site_file, given = folder / name / "site.toml", f"{spans} spans, {spans * per_span} channels"
        write_site(site_file, spans, per_span)
        built(site_file)
        learned = made(site_file.with_name("learned.baseline"), partial(learn, site_file))
        for bridge, script in (("sound", ()), ("newly damaged", (CRACK,))):
            setup = (
                f"import sys\nsys.path.append({str(Path(__file__).parents[1])!r})\nfrom timed.verdicts import resumed\n"
                f"windows = resumed({str(learned)!r}).play(3, *{script}, with_posterior=True)\n"
                "next(windows), next(windows)"
            )
            yield statement(f"From modes to a verdict, {bridge}", size, given, setup, "next(windows)")
