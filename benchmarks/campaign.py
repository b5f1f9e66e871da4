"""Three simulated bridges, and the means to play them through the assessment."""

import subprocess
import sys
import tomllib
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.pipeline.judging import Judge
from spanwatch.settings.simulation import SimulationSettings
from spanwatch.settings.site import load_site
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Declaration, Observation
from spanwatch_models.assessment.step import assess
from spanwatch_models.modal.results import Identification, Mode
from spanwatch_models.shapes import unit

threadpool_limits(1)  # as in the daemon

OUTPUT = Path(__file__).parent / "output"
WINDOW = timedelta(minutes=30)
PER_DAY = 48
ALARMS = ("damage", "changed")

# name: (the girder, the top frequency, the vertical sensors' offset, the spans that have a lateral sensor too)
BRIDGES = {
    "five-span": (
        """spans_m = [20, 27.5, 27.5, 27.5, 20]; youngs_modulus_pa = 3.5e10; density_kg_m3 = 2500; area_m2 = 8
        inertia_vertical_m4 = 0.87; torsion_constant_m4 = 2; polar_inertia_m4 = 80; support_torsion_nm_per_rad = 4e9""",
        10, 4, (),
    ),
    "three-span": (
        """spans_m = [38, 55, 43]; youngs_modulus_pa = 3.6e10; density_kg_m3 = 2600; area_m2 = 7.5
        inertia_vertical_m4 = 7; inertia_lateral_m4 = 55; torsion_constant_m4 = 12; polar_inertia_m4 = 62
        support_vertical_n_per_m = 6e9; support_lateral_n_per_m = 4e8; support_torsion_nm_per_rad = 2e10""",
        12.5, 3, (0, 1, 2),
    ),
    "seven-span": (
        """spans_m = [26, 34, 36, 41, 36, 33, 24]; youngs_modulus_pa = 3.3e10; density_kg_m3 = 2500; area_m2 = 6.5
        inertia_vertical_m4 = 2.2; torsion_constant_m4 = 4.5; polar_inertia_m4 = 50
        support_torsion_nm_per_rad = 6e9""",
        12, 3.5, (),
    ),
}  # fmt: skip


def built_site(name):
    """The bridge's site, with two vertical sensors a span. Its surrogate is built on first use."""
    girder, top_hz, offset_m, lateral_spans = BRIDGES[name]
    girder = girder.replace(";", "\n")
    spans_m = np.array(tomllib.loads(girder)["spans_m"])
    starts_m = np.cumsum(spans_m) - spans_m
    places = [
        (start_m + share * span_m, side * offset_m, "vertical")
        for start_m, span_m in zip(starts_m, spans_m, strict=True)
        for share, side in ((0.3, 1), (0.7, -1))
    ]
    places += [(starts_m[span] + 0.45 * spans_m[span], 0, "lateral") for span in lateral_spans]
    lines = ["[site]", f'id = "{name}"', "[identification]", f"max_frequency_hz = {top_hz}", "[bridge]", girder]
    for number, (position_m, offset, direction) in enumerate(places, 1):
        lines += ["[[channels]]", f'name = "A{number}"', f"position_m = {position_m:.3f}", f"offset_m = {offset}"]
        lines += [f'direction = "{direction}"']
    path = OUTPUT / name / "site.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))
    site = load_site(path)
    if not site.deck().surrogate_path.exists():
        subprocess.run([Path(sys.executable).with_name("spanwatch"), "model", "build", path], check=True, stdout=2)
    return site


def measured(bridge, start_utc, identification):
    """From simulated accelerations."""
    return identification.identify(bridge.samples(start_utc, WINDOW.total_seconds()), bridge.rate_hz)


def perturbed(bridge, start_utc, identification):
    """The true modes with errors like identification's: heavy-tailed, mixed where close, some missed, some false."""
    rng = np.random.default_rng([bridge.conditions.seed, int(start_utc.timestamp())])
    truth, seconds = bridge.true_modes(start_utc + WINDOW / 2), WINDOW.total_seconds()
    hz, damping, shapes = truth.frequencies_hz, truth.damping_ratios, unit(truth.shapes)
    stds = 2 * np.sqrt(damping / (2 * np.pi * hz * seconds) * 5 / rng.chisquare(5, len(hz)))
    leaks = stds[:, None] / np.hypot(np.log(hz / hz[:, None]), damping) * rng.standard_normal((len(hz), len(hz)))
    shapes = unit(shapes + leaks @ shapes + 3 * stds[:, None] * rng.standard_normal(shapes.shape))
    hz = hz * np.exp(stds * rng.standard_normal(len(hz)))
    false = rng.random(len(hz)) < 0.005
    hz[false] *= rng.uniform(0.9, 1.1, false.sum())
    shapes[false] = unit(shapes[false] + 0.2 * rng.standard_normal(shapes[false].shape))
    found = np.flatnonzero((rng.random(len(hz)) > 0.02) & (hz < identification.max_frequency_hz))
    modes = [Mode(hz[i], hz[i] * stds[i], damping[i], 0.1 * damping[i], shapes[i] + 0j, 1, 0) for i in found]
    modes.sort(key=lambda mode: mode.frequency_hz)
    return Identification(tuple(modes), (), (), np.ones(shapes.shape[1]), seconds, identification.max_frequency_hz)


@dataclass
class Campaign:
    """A simulated bridge and all that its assessment knows so far."""

    site: object
    deck: DeckModel
    seed: int
    start_utc: datetime
    observe: object
    settings: dict
    windows: int = 0
    baseline: object = None
    memory: object = None
    declarations: tuple = ()

    @classmethod
    def new(cls, site, seed, observe=measured, start_utc=datetime(2026, 9, 14, tzinfo=UTC), **settings):
        return cls(site, Judge(site, site.deck()).model, seed, start_utc, observe, settings, memory=Memory())

    @classmethod
    def after_baseline(cls, *arguments, **settings):
        campaign = cls.new(*arguments, **settings)
        for _ in campaign.play(campaign.deck.baseline_windows):
            pass
        return campaign

    def branch(self):
        return replace(self)

    def declare(self, kind, start_days=0, end_days=0, channel=None):
        """Days count from now."""
        now_s = (self.start_utc + self.windows * WINDOW).timestamp()
        period_s = now_s + 86400 * start_days, now_s + 86400 * end_days
        self.declarations += (Declaration(len(self.declarations) + 1, kind, *period_s, channel),)

    def play(self, windows, *script, with_posterior=False):
        """Yields each window's assessment. The script's days count from now."""
        today = self.windows / PER_DAY
        events = [
            event | {key: event[key] + today for key in ("start_days", "end_days") if key in event}
            for event in ({"start_days": 0} | event for event in script)
        ]
        simulation = SimulationSettings(seed=self.seed, script=events, **self.settings)
        bridge = simulation.simulate(self.site, self.start_utc)
        for _ in range(windows):
            start_utc = self.start_utc + self.windows * WINDOW
            found = self.observe(bridge, start_utc, self.site.deck().identification)
            probes_c = {
                r.probe: r.temperature_c for r in bridge.readings(start_utc + WINDOW / 2, start_utc + WINDOW / 1.9)
            }
            observation = Observation(start_utc, found, probes_c, declarations=self.declarations)
            step = assess(self.deck, self.baseline, self.memory, observation, with_posterior)
            self.baseline, self.memory, self.windows = step.baseline, step.memory, self.windows + 1
            yield step.assessment
