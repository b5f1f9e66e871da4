"""Reading another program's results, and following their modes."""

import numpy as np
import openpyxl
import pytest

from spanwatch import InputError
from spanwatch.modelling.exports import read_exports
from spanwatch.modelling.populations import read_population
from spanwatch_models.shapes import unit
from spanwatch_models.surrogate.design import deep_design
from spanwatch_models.surrogate.pairing import track_modes
from surrogate.bridges import CHANNELS, as_built, box, columns_of, population_rows, solve, write_rows, write_site

RUNS, MODE, HZ = 12, 13, 14


@pytest.fixture(scope="module")
def bridge(tmp_path_factory):
    return as_built(write_site(tmp_path_factory.mktemp("tables")))


@pytest.fixture
def rows(bridge):
    return population_rows(bridge, box(RUNS))


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name.replace("_", " "))
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def with_decimal_commas(rows):
    return [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows]


def assert_holds(listing, rows):
    table = np.array(rows[1:]).reshape(RUNS, 9, -1)
    assert listing.factors[:, :12] == pytest.approx(table[:, 0, 1:MODE])
    assert listing.frequencies_hz == pytest.approx(table[..., HZ])
    assert listing.shapes == pytest.approx(table[..., HZ + 1 :])


def deep_runs(bridge):
    return np.exp(deep_design(bridge.parameters[:12], 60, np.random.default_rng(0)))


def test_modes_that_cross_keep_their_column_and_sign(bridge, tmp_path):
    k = deep_runs(bridge)
    table = write_rows(tmp_path / "runs.csv", population_rows(bridge, k))
    found, true = (
        track_modes(read_population(table, bridge.parameters, CHANNELS)).population.of_modes(range(6)),
        solve(bridge, k),
    )
    columns = columns_of(found, true)
    assert len(np.unique(np.argsort(true.frequencies_hz[:, columns]), axis=0)) > 1
    assert found.frequencies_hz == pytest.approx(true.frequencies_hz[:, columns])
    agreement = np.sum(found.shapes * unit(true.shapes[:, columns]), axis=-1)
    assert agreement * agreement[0] == pytest.approx(1)


def test_a_mode_that_slips_off_the_list_is_not_complete(bridge, tmp_path):
    k = deep_runs(bridge)
    table = write_rows(tmp_path / "runs.csv", population_rows(bridge, k, count=3))
    assert len(np.unique(np.argsort(solve(bridge, k).frequencies_hz)[:, 2])) == 2
    assert track_modes(read_population(table, bridge.parameters, CHANNELS)).complete.tolist() == [0, 1]


def test_a_table_reads_the_same_however_it_was_saved(bridge, rows, tmp_path):
    header = [name.upper() for name in rows[0]]
    header[HZ] = "Frequency (Hz)"
    merged = [row if row[MODE] == 1 else [None] * MODE + row[MODE:] for row in rows[1:]]
    by_mode = sorted(rows[1:], key=lambda row: -row[MODE])
    for path in (
        write_rows(tmp_path / "plain.csv", [*rows, rows[5]]),
        write_rows(
            tmp_path / "european.csv", [["Runs of March"], header, [], *with_decimal_commas(rows[1:])], delimiter=";"
        ),
        write_rows(tmp_path / "turned.txt", [row[::-1] for row in [rows[0], *by_mode]], delimiter="\t"),
        write_workbook(tmp_path / "merged.xlsx", Results=[header, *merged]),
    ):
        assert_holds(read_population(path, bridge.parameters, CHANNELS), rows)


def changed(rows, run, column, change, mode=None):
    return [
        [*row[:column], change(row[column]), *row[column + 1 :]] if row[0] == run and mode in (None, row[MODE]) else row
        for row in rows
    ]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda rows: [row for row in rows if (row[0], row[MODE]) != (4, 3)], "run 4 lacks mode 3"),
        (lambda rows: [row for row in rows if row[0] != 4 or row[MODE] < 3], "run 4 lacks the mode near"),
        (lambda rows: [row[:HZ] if row[0] == 4 else row for row in rows], "run 4 has no results"),
        (lambda rows: changed(rows, 4, HZ, lambda hz: 2 * np.pi * hz), "run 4 makes no sense"),
        (lambda rows: changed(rows, 1, HZ, lambda hz: 0.7 * hz, mode=1), "run 1 makes no sense"),
        (lambda rows: changed(rows, 4, HZ, lambda hz: 0, mode=1), "run 4, mode 1 is at 0 Hz"),
        (lambda rows: changed(rows, 4, HZ + 2, lambda cell: "#N/A", mode=2), "run 4, mode 2 has no number for A2"),
        (lambda rows: changed(rows, 4, MODE, lambda mode: 1, mode=2), "run 4 has mode 1 twice"),
        (lambda rows: changed(rows, 4, 0, lambda run: 3), "run 3 has several values for k1"),
        (lambda rows: changed(rows, 4, 2, lambda k: 100 * k), "run 4 has a factor of"),
        (
            lambda rows: (
                rows[:10] + [b[:MODE] + a[MODE:] for a, b in zip(rows[1:10], rows[10:19], strict=True)] + rows[19:]
            ),
            "run 2 has the same results as run 1",
        ),
        (lambda rows: [row[:-1] for row in rows], "no column A6"),
        (lambda rows: [[*rows[0], "k13"], *([*row, 1] for row in rows[1:])], "more factors than the site's 12"),
        (lambda rows: changed(rows, "run", HZ, lambda name: "Frequency (rad/sec)"), "frequencies in Hz"),
        (lambda rows: [row[:MODE] for row in rows], "A population is the design with"),
        (lambda rows: rows[:28], "it has 3 runs"),
    ],
)
def test_a_run_that_is_incomplete_or_senseless_is_named(bridge, rows, tmp_path, spoil, complaint):
    with pytest.raises(InputError, match=complaint):
        track_modes(read_population(write_rows(tmp_path / "runs.csv", spoil(rows)), bridge.parameters, CHANNELS))


def displacements(modes):
    """(node, mode, six motions) of a spine whose deflection plus twice its twist gives each channel."""
    return [
        (101 + channel, row[MODE], [0.5, 0.0, 0.6 * reading, 0.2 * reading, 0.0, 0.0])
        for row in modes
        for channel, reading in enumerate(row[HZ + 1 :])
    ]


def sap2000_sheets(modes):
    return {
        "Joint_Displacements": [
            ["TABLE:  Joint Displacements"],
            ["Joint", "OutputCase", "CaseType", "StepType", "StepNum", "U1", "U2", "U3", "R1", "R2", "R3"],
            ["Text", "Text", "Text", "Text", "Unitless", "m", "m", "m", "Radians", "Radians", "Radians"],
            ["101", "DEAD", "LinStatic", None, None, *[0.1] * 6],
            ["101", "STAGES", "NonStatic", "Step", 1, *[0.1] * 6],
            *([str(node), "MODAL", "LinModal", "Mode", mode, *motion] for node, mode, motion in displacements(modes)),
        ],
        "Modal_Periods_And_Frequencies": [
            ["TABLE:  Modal Periods And Frequencies"],
            ["OutputCase", "StepType", "StepNum", "Period", "Frequency", "CircFreq", "Eigenvalue"],
            ["Text", "Text", "Unitless", "Sec", "Cyc/sec", "rad/sec", "rad2/sec2"],
            *(["MODAL", "Mode", row[MODE], 1 / row[HZ], row[HZ], 6.28 * row[HZ], 39.5 * row[HZ] ** 2] for row in modes),
        ],
    }


def midas_sheet(modes):
    return [
        ["Node", "Mode", "UX", "UY", "UZ", "RX", "RY", "RZ"],
        ["E I G E N V A L U E   A N A L Y S I S"],
        [None, "Mode\nNo", "Frequency", None, "Period", "Tolerance"],
        [None, None, "(rad/sec)", "(cycle/sec)", "(sec)"],
        *([None, row[MODE], 6.28 * row[HZ], row[HZ], 1 / row[HZ], 0.0] for row in modes),
        ["MODAL PARTICIPATION MASSES PRINTOUT"],
        [None, "Mode\nNo", "TRAN-X", None, "TRAN-Y", None],
        [None, None, "MASS(%)", "SUM(%)", "MASS(%)", "SUM(%)"],
        *([None, row[MODE], 1.0, 2.0, 3.0, 4.0] for row in modes),
        ["E I G E N V E C T O R (kN,m)"],
        *([node, mode, *motion] for node, mode, motion in displacements(modes)),
    ]


def sap2000_as_text(folder, run, modes):
    (folder / str(run)).mkdir()
    for name, table in sap2000_sheets(modes).items():
        write_rows(folder / str(run) / f"SAP2000 {name}.csv", with_decimal_commas(table), delimiter=";")


EXPORTS = {
    "SAP2000 workbook": lambda folder, run, modes: write_workbook(
        folder / f"run{run:02}_v2.xlsx", **sap2000_sheets(modes)
    ),
    "SAP2000 text": sap2000_as_text,
    "MIDAS workbook": lambda folder, run, modes: write_workbook(folder / f"modes {run}.xlsx", Sheet=midas_sheet(modes)),
    "MIDAS text": lambda folder, run, modes: write_rows(folder / f"Run-{run}.txt", midas_sheet(modes), delimiter="\t"),
}


def exported(folder, rows, export, terms=(("U3", 1), ("-RX", -2))):
    for run in range(1, RUNS + 1):
        export(folder, run, [row for row in rows if row[0] == run])
    design = write_rows(folder / "design.csv", [row[:MODE] for row in rows if row[MODE] in ("mode", 1)])
    nodes = [[name, 101 + index, *term] for index, name in enumerate(CHANNELS) for term in terms]
    return design, folder, write_rows(folder / "nodes.csv", [["Channel", "Joint", "Direction", "Factor"], *nodes])


@pytest.mark.parametrize("program", EXPORTS)
def test_exports_give_the_same_population(bridge, rows, tmp_path, program):
    assert_holds(read_exports(*exported(tmp_path, rows, EXPORTS[program]), bridge.parameters, CHANNELS), rows)


@pytest.mark.parametrize(
    ("name", "spoil", "complaint"),
    [
        ("Run-3.txt", None, "run 3 is missing"),
        ("Run-3.txt", lambda text: text.replace("\n104\t", "\n904\t"), "run 3, mode 1 has no U3 of node 104, which A4"),
        ("Run-3.txt", lambda text: text.replace("(cycle/sec)", ""), "run 3 has no frequencies"),
        ("Run-3.txt", lambda text: text + "101\t1\t0\t0\t9\t0\t0\t0\n", "mode 1 has two different results"),
        ("nodes.csv", lambda text: text.replace("A6", "A5"), "A6 has no row"),
        ("nodes.csv", lambda text: text.replace("A6", "B6"), "'B6' is none of the deck's channels"),
        ("nodes.csv", lambda text: text.replace("U3", "up"), "give A1 a direction"),
        ("nodes.csv", lambda text: text.replace("-2", "#REF!", 1), "a number as its factor"),
    ],
)
def test_what_an_export_lacks_is_named(bridge, rows, tmp_path, name, spoil, complaint):
    paths, path = exported(tmp_path, rows, EXPORTS["MIDAS text"]), tmp_path / name
    path.write_text(spoil(path.read_text())) if spoil else path.unlink()
    with pytest.raises(InputError, match=complaint):
        read_exports(*paths, bridge.parameters, CHANNELS)
