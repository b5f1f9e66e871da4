"""Simulated viaducts, from raw accelerations to each deck's verdict."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import numpy as np
from click.testing import CliRunner

from spanwatch.cli import main
from spanwatch.coverage import Coverage
from spanwatch.joints import joints_advice
from spanwatch.measurement import measure
from spanwatch.pipeline.judging import Judge
from spanwatch.settings.simulation import SimulationSettings
from spanwatch.settings.site import load_site
from spanwatch.windows import Window
from spanwatch_models.assessment.alarms.neighbours import recent_modes_of
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Observation
from spanwatch_models.assessment.step import assess

AUTUMN = datetime(2026, 10, 12, tzinfo=UTC)
RATE_HZ = 40
GIRDER = """
youngs_modulus_pa = 3.5e10
density_kg_m3 = 2500
area_m2 = 6
inertia_vertical_m4 = 1.8
torsion_constant_m4 = 1.2
polar_inertia_m4 = 45
"""
# A span of 30 m bends at 3.6 and 14.3 Hz, and twists at 6.6 and 13.1 Hz. Each sensor's share of it, and offset:
LAYOUTS = {
    "one": [(0.3, 0)],
    "edge": [(0.4, 4)],
    "two": [(0.3, 4), (0.7, -4)],
    "three": [(0.25, 4), (0.5, -4), (0.75, 4)],
}


def site_text(spans_m=(30,) * 6, joints='"all"', layout="two", top_hz=16, tables="", girder=GIRDER):
    lines = ["[site]", 'id = "viaduct"', "[identification]", f"max_frequency_hz = {top_hz}", tables]
    lines += ["[bridge]", f"spans_m = {list(spans_m)}", f"joints = {joints}", girder]
    for span, (start_m, span_m) in enumerate(zip(np.cumsum([0, *spans_m]), spans_m, strict=False), 1):
        for letter, (share, offset_m) in zip("abc", LAYOUTS[layout], strict=False):
            lines += ["[[channels]]", f'name = "S{span}{letter}"', f"position_m = {start_m + share * span_m:.3f}"]
            lines += [f"offset_m = {offset_m}"]
    return "\n".join(lines) + "\n"


def built_site(folder, text):
    """The site, with its surrogates."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "site.toml").write_text(text)
    site = load_site(folder / "site.toml")
    if not all(deck.surrogate_path.exists() for deck in site.all_decks):
        build = ["model", "build", str(folder / "site.toml"), "--workers", "1", "--runs", "4096"]
        assert CliRunner().invoke(main, build, catch_exceptions=False).exit_code == 0
    return site


@dataclass
class Life:
    """A simulated viaduct and all that its decks have learned. Only `signal_s` of each window is recorded."""

    site: object
    settings: dict
    start_utc: datetime = AUTUMN
    signal_s: float = 600
    windows: int = 0
    known: dict = field(default_factory=dict)  # each deck's baseline and memory
    models: dict = None

    def __post_init__(self):
        self.models = self.models or {deck.id: Judge(self.site, deck).model for deck in self.site.all_decks}

    def after_baseline(self):
        self.play(next(iter(self.models.values())).baseline_windows + 2)
        return self

    def branch(self, **settings):
        return replace(self, known=dict(self.known), settings=self.settings | settings)

    def play(self, windows, *script):
        """Each window's assessments, by deck. The script's days count from now."""
        step = self.site.acquisition.window
        today = self.windows * step / timedelta(days=1)
        events = [
            event | {key: event[key] + today for key in ("start_days", "end_days") if key in event}
            for event in ({"start_days": 0} | event for event in script)
        ]
        self.settings = self.settings | {"script": [*self.settings.get("script", ()), *events]}
        bridge = SimulationSettings(rate_hz=RATE_HZ, **self.settings).simulate(self.site, self.start_utc)
        first, self.windows = self.windows, self.windows + windows
        return [self._judge(bridge, self.start_utc + number * step) for number in range(first, self.windows)]

    def _judge(self, bridge, start_utc):
        decks, assessments = self.site.all_decks, {}
        window = Window(
            start_utc, start_utc + self.site.acquisition.window, RATE_HZ, bridge.samples(start_utc, self.signal_s)
        )
        probes_c = {r.probe: r.temperature_c for r in bridge.readings(start_utc, start_utc + timedelta(minutes=5))}
        records = {name: recent_modes_of(self.models[name].name, memory) for name, (_, memory) in self.known.items()}
        for deck, measured in zip(decks, measure(decks, window, Coverage()).decks, strict=True):
            neighbours = tuple(record for name in deck.neighbours if (record := records.get(name)))
            observation = Observation(start_utc, measured.identification, probes_c, neighbours=neighbours)
            baseline, memory = self.known.get(deck.id, (None, Memory()))
            step = assess(self.models[deck.id], baseline, memory, observation, with_posterior=False)
            self.known[deck.id], assessments[deck.id] = (step.baseline, step.memory), step.assessment
        return assessments


def named(windows):
    """The decks that were ever in alarm."""
    return {name for window in windows for name, told in window.items() if told.state in ("damage", "changed")}


def random_bridge(rng, folder):
    """A girder of uneven spans with any sensors, as (the site with joints at every pier, the site with none)."""
    longest_m = rng.uniform(25, 50)
    spans_m = (longest_m * rng.uniform(rng.choice([0.25, 0.6, 0.97]), 1, rng.integers(2, 8))).round(1).tolist()
    springs = rng.choice(["", "support_torsion_nm_per_rad = 4e9", "support_vertical_n_per_m = 5e9"])
    top_hz, layout = rng.choice([10, 16]), rng.choice(list(LAYOUTS))
    sites = []
    for name, joints in (("jointed", '"all"'), ("continuous", "[]")):
        (path := folder / f"{name}.toml").write_text(
            site_text(spans_m, joints, layout, top_hz, girder=GIRDER + springs)
        )
        sites.append(load_site(path))
    return sites


def advice_on(truth, told, seed, seconds=600, **settings):
    """What is said of a bridge that was entered as `told`, at any hour of the day."""
    start_utc = AUTUMN + timedelta(hours=seed % 24)
    bridge = SimulationSettings(rate_hz=RATE_HZ, seed=seed, **settings).simulate(truth, start_utc)
    return joints_advice(told.deck(), bridge.samples(start_utc, seconds), RATE_HZ)
