"""History, damage patterns and triage."""

from functools import partial

import numpy as np
import pandas as pd

import histories as sim
import spanwatch
from timed import command, function, made
from triage_functions import girders, hidden, mechanisms

HISTORIES = {  # days, modes
    "small": ("1 year of days, 3 modes", 365, 3),
    "large": ("2 years of half-hours, 12 modes", 730, 12),
    "tenfold": ("10 years of half-hours, 30 modes", 3653, 30),
}
ANALYSES = {"small": (girders, 200), "large": (mechanisms, 2000), "tenfold": (mechanisms, 20_000)}
BRIDGES = {"small": 40, "large": 10_000, "tenfold": 100_000}
PLANNED = {"small": 20, "large": 200, "tenfold": 2000}


def cases(folder):
    for size in HISTORIES:
        yield from history_cases(folder, size)
    yield command("triage sample", "small", "600 analyses", fresh(folder / "sample", "analyses.csv", "portfolio.csv"))
    for size in ANALYSES:
        yield from triage_cases(folder, size)


def history_cases(folder, size):
    given, days, count = HISTORIES[size]
    modes, until = [f"f{mode + 1}_hz" for mode in range(count)], "2026-06-30"
    table = made(folder / f"history-{size}.csv", partial(write_history, days, count))
    scenarios = made(folder / f"scenarios-{size}.csv", partial(write_scenarios, count))
    columns = "--frequencies", ",".join(modes), "--temperatures", "air_c"
    yield command("history", size, given, table, "--baseline-until", until, *columns, "--json")
    yield command("patterns", size, given, table, "--scenarios", scenarios, *columns)
    if size != "tenfold":
        outputs = "--plot", folder / "chart.png", "--out", folder / "verdicts.csv", "--patterns", scenarios
        yield command("history --plot", size, given, *outputs[1:], table, "--baseline-until", until, *columns)
        yield command("patterns --plot", size, given, folder / "t-sne.png", table, "--scenarios", scenarios, *columns)
        named = f"frequencies={modes}, temperatures=['air_c']"
        yield function("judge_history", size, given, "", f"spanwatch.judge_history('{table}', '{until}', {named})")
        yield function(
            "train_patterns", size, given, "", f"spanwatch.train_patterns('{table}', '{scenarios}', {named})"
        )


def triage_cases(folder, size):
    (formula, rows), bridges, runs = ANALYSES[size], BRIDGES[size], PLANNED[size]
    targets = list(formula(1, np.random.default_rng(0))[1])
    analyses = made(folder / f"analyses-{size}.csv", partial(write_analyses, formula, rows))
    portfolio = made(folder / f"portfolio-{size}.csv", partial(write_portfolio, formula, bridges))
    model = made(folder / f"{size}.onnx", lambda path: spanwatch.train_triage(analyses, targets=targets).save(path))
    trained, owned, planned = f"{rows:,} analyses", f"{bridges:,} bridges, half unknown", f"{runs:,} runs"
    yield command("triage assess", size, owned, model, portfolio, "--out", folder / "ranked.csv")
    yield command("triage plan", size, planned, model, "--runs", runs, "--out", fresh(folder, "plan.csv") / "plan.csv")
    if size != "tenfold":
        yield command("triage assess --html", size, owned, folder / "page.html", model, portfolio)
        yield command("triage explain", size, owned, model, portfolio)
    arguments = analyses, "--targets", ",".join(targets), "--out", folder / "new.onnx"
    yield command("triage train", size, trained, *arguments)
    yield command("triage calibration", size, trained, model)
    if size != "tenfold":
        load = f"model = spanwatch.TriageModel.load('{model}')"
        yield function("train_triage", size, trained, "", f"spanwatch.train_triage('{analyses}', targets={targets})")
        yield function("TriageModel.load", size, trained, "", load)
        yield function("TriageModel.assess", size, owned, load, f"model.assess('{portfolio}')")
        yield function("TriageModel.explain", size, owned, load, f"model.explain('{portfolio}')")
        yield function("plan_analyses", size, planned, load, f"spanwatch.plan_analyses(model, {runs})")


def fresh(folder, *names):
    """Samples and plans are never written over."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
    return folder


def write_history(days, modes, path):
    table = sim.simulate(77, days, np.linspace(1.5, 25, modes))
    table = sim.shifted(table, 0.85 * days, -2.0 * (np.arange(modes) % 3 == 0))
    sim.as_frame(sim.daily(table) if days <= 365 else table).to_csv(path, index=False)


def write_scenarios(modes, path):
    shifts_percent = -np.random.default_rng(77).exponential(0.3, (modes, 6)).round(3)
    pd.DataFrame(shifts_percent, range(1, modes + 1), list("ABCDEF")).to_csv(path, index_label="mode")


def write_analyses(formula, rows, path):
    inputs, factors = formula(rows, np.random.default_rng(77))
    pd.DataFrame(inputs | factors).round(4).to_csv(path, index=False)


def write_portfolio(formula, rows, path):
    rng = np.random.default_rng(78)
    hidden(formula(rows, rng)[0], rng).round(4).to_csv(path, index_label="id")
