"""The `model` commands, `Surrogate` and `published_posterior`, on girders of unequal spans."""

import csv
import subprocess
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np

import spanwatch
from spanwatch_models.structure.model import GirderModel
from timed import command, function, made

# size: (folder, spans, channels a span)
BRIDGES = {"small": ("three", 3, 2), "large": ("seven", 7, 3), "tenfold": ("twenty", 20, 5)}
MOST_PLACED = 40
PLACES = ((0.25, 5), (0.7, -5), (0.5, 5), (0.25, -5), (0.75, 5))  # the share of the span, and the offset in metres
SITE = """[site]
id = "{name}"

[identification]
max_frequency_hz = 10

[bridge]
spans_m = {spans_m}
youngs_modulus_pa = 3.6e10
density_kg_m3 = 2500
area_m2 = 7.2
inertia_vertical_m4 = 4.1
torsion_constant_m4 = 7.5
polar_inertia_m4 = 62
support_vertical_n_per_m = 6e9
support_torsion_nm_per_rad = 3e10
"""


def write_site(path, spans, channels_per_span):
    spans_m = [31.0, *(38.0 + 7 * span % 5 for span in range(spans - 2)), 30.0]
    places = [
        (end_m - (1 - share) * span_m, offset_m)
        for span_m, end_m in zip(spans_m, accumulate(spans_m), strict=True)
        for share, offset_m in PLACES[:channels_per_span]
    ]
    channels = (
        f'\n[[channels]]\nname = "A{number}"\nposition_m = {position_m:.2f}\noffset_m = {offset_m}\n'
        for number, (position_m, offset_m) in enumerate(places, 1)
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text(SITE.format(name=path.parent.name, spans_m=spans_m) + "".join(channels))


def write_runs(site, runs, top_hz, path, seed=0):
    """The modes of the bridge as built, which is not quite as drawn. With no runs, as measured on it."""
    deck, rng = spanwatch.load_site(site).deck(), np.random.default_rng(0)
    drawn = deck.bridge.girder()
    as_built = replace(drawn, region_factors=tuple(rng.normal(0.95, 0.02, drawn.region_count)))
    model = GirderModel(replace(as_built, support_torsion_nm_per_rad=2.4e10), deck.sensors, top_hz)
    factors = np.ones((max(runs, 1), len(model.parameters)))
    k = factors[:, : drawn.region_count if runs else 0]
    k[:] = np.random.default_rng(seed + 1).uniform(0.8, 1.05, k.shape).round(4)
    modes = model.modes(factors)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        regions = [parameter.name for parameter in model.parameters[: k.shape[1]]]
        table.writerow([*["run"] * bool(runs), *regions, "mode", "frequency_hz", *deck.channel_names])
        for run, (frequencies_hz, shapes) in enumerate(zip(modes.frequencies_hz, modes.shapes, strict=True)):
            for number, mode in enumerate(np.argsort(frequencies_hz), 1):
                results = np.append(frequencies_hz[mode], shapes[mode]).round(6)
                table.writerow([*[run + 1] * bool(runs), *k[run], number, *results])


def built(site):
    """The first timing of `model build` may be left out with --only, and the later cases need its result."""
    path = site.parent / "data" / "surrogate.onnx"
    if not path.exists():
        subprocess.run(command("model build", "small", "", site).arguments, check=True, capture_output=True)
    return path


def girder_cases(site, size, given, channels):
    measured = made(site.with_name("measured.csv"), partial(write_runs, site, 0, 9.5))
    yield command("model modes", size, given, site)
    yield command("model calibrate", size, given, site, measured, "--force")
    yield command("model layout", size, given, site)
    placed = min(channels, MOST_PLACED)
    yield command("model layout --sensors", size, f"{given}, {placed} placed", placed, site, "--no-sobol")
    yield command("model sample", size, given, site)
    yield command("model build", size, given, site)
    path = built(site)
    yield command("model validate", size, given, site)
    load = f"surrogate = spanwatch.Surrogate.load({str(path)!r})"
    rows = f"{load}\nimport numpy\nk = numpy.random.default_rng(0).uniform(0.8, 1.05, (1000, surrogate.region_count))"
    yield function("Surrogate.load", size, given, "", load)
    yield function("Surrogate.predict", size, f"{given}, 1,000 rows", rows, "surrogate.predict(k)")
    damaged = f"{rows}\nk[0] = 1\nk[0, 5:7] = 0.85\nmodes = surrogate.predict(k[0])"
    posterior = "spanwatch.published_posterior(surrogate, modes.frequencies_hz, modes.shapes)"
    yield function("published_posterior", size, given, damaged, posterior)


def population_cases(site):
    for size, runs in (("small", 32), ("large", 256), ("tenfold", 2560)):
        table = made(site.with_name(f"runs-{runs}.csv"), partial(write_runs, site, runs, 14))
        arguments = f"3 spans, {runs:,} runs", site, table, "--out", site.with_name("from-runs.onnx")
        source = [] if size == "small" else ["--source", built(site)]  # or it first makes that from the girder
        yield command("model transfer", size, *arguments, *source)
        if size == "large":
            yield command("model train", size, *arguments)
    yield command("model train", "small", "3 spans, the girder", site, "--out", site.with_name("trained.onnx"))


def cases(folder):
    for size, (name, spans, per_span) in BRIDGES.items():
        site = folder / name / "site.toml"
        if not site.exists():
            write_site(site, spans, per_span)
        yield from girder_cases(site, size, f"{spans} spans, {spans * per_span} channels", spans * per_span)
    yield from population_cases(folder / "three" / "site.toml")
