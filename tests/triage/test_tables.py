import numpy as np
import pandas as pd
import pytest

from spanwatch.triage.columns import Table
from spanwatch.triage.plans import plan_analyses
from spanwatch.triage.tables import read_analyses, read_bridges
from spanwatch_models.errors import InputError
from spanwatch_models.triage.inputs import Input

INPUTS = [Input("span_m", 1, 50), Input("load", 1, 3), Input("depth", 1, 3), Input("stirrups", 0, 1, ("None", "Yes"))]


@pytest.fixture
def frame(draw, truth):
    table = draw(150, 0)
    return pd.DataFrame(table | truth(table)).round(4)


def analyses(*frames, ignore=()):
    return read_analyses([Table.read(frame) for frame in frames], ["bending", "shear"], ignore)


def bridges(tmp_path, text):
    (tmp_path / "bridges.csv").write_text(text)
    return read_bridges(Table.read(tmp_path / "bridges.csv"), INPUTS, None)


def test_a_table_as_a_spreadsheet_saves_it_reads_as_the_clean_one(frame, tmp_path):
    saved = frame.assign(Bauwerk_Nr=np.arange(150) * 7, file=[f"run{n}.inp" for n in range(150)], remarks="ok", hours=3)
    saved.loc[5, "remarks"], saved.loc[::2, "stirrups"] = "slow", saved["stirrups"].str.upper()
    text = saved.rename(columns=str.title).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "saved.csv").write_text(f"Our analyses\n\n{text}", encoding="utf-16")

    clean, found = analyses(frame), analyses(tmp_path / "saved.csv", ignore=["hours"])

    assert np.array_equal(found.values, clean.values)
    assert np.array_equal(found.eta, clean.eta)
    assert [note.split()[0] for note in found.notes] == ["Bauwerk_Nr", "File", "Remarks"]
    assert found.title == "Our analyses"


def test_blanks_and_repeats_cost_only_their_rows_and_tables_join_by_name(frame):
    frame.loc[:9, "span"], frame.loc[10:19, "shear"] = None, None
    planned = frame[90:].iloc[:, ::-1].assign(plan_stage="Refined")

    found = analyses(frame[:100], planned)

    assert np.array_equal(found.eta, frame[["bending", "shear"]][10:], equal_nan=True)
    assert found.is_refined.sum() == 50
    assert [note[:6] for note in found.notes] == ["10 row"] * 2


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("span", "see drawing", "span is 'see drawing' in row 4"),
        ("load", "none", "no number"),
        ("shear", 0, "no ratio"),
    ],
)
def test_a_wrong_cell_is_named(frame, column, cell, message):
    frame = frame.astype(object)
    frame.loc[3, column] = cell

    with pytest.raises(InputError, match=message):
        analyses(frame)


def test_numbers_with_units_are_not_dropped_as_text(frame):
    with pytest.raises(InputError, match="with no unit"):
        analyses(frame.assign(span=frame["span"].astype(str) + " m"))


def test_too_few_rows_and_a_missing_target_are_refused(frame):
    with pytest.raises(InputError, match="only 99 different rows"):
        analyses(frame[:99])
    with pytest.raises(InputError, match="no column 'shear'"):
        analyses(frame.drop(columns="shear"))


def test_a_numbered_name_is_no_comment_and_a_total_is_no_bridge(tmp_path):
    assert bridges(tmp_path, "# Ours\nid,load\n#1,2\n# check this\n#2,3\n3,1\nTotal,6\n").names == ["#1", "#2", "3"]


def test_a_name_is_one_line_with_no_control_code(tmp_path):
    assert bridges(tmp_path, 'name,load\n"Mill\nLane\x1b",2\nOld\xa0Ford,3\n').names == ["Mill Lane", "Old Ford"]


def test_a_portfolio_keeps_its_ids_and_says_which_columns_did_not_match(tmp_path):
    found = bridges(
        tmp_path, "Stirrups,ID,Span [m],laod,depth\n,,[m],[kN],[m]\nNone,007,12.5,2,1\nyes,1.10,?,2,\n,,13,2,unknown\n"
    )

    assert found.names == ["007", "1.10", "row 3"]
    assert np.array_equal(found.values[:, [0, 3]], [[12.5, 0], [np.nan, 1], [13, np.nan]], equal_nan=True)
    assert [note.split()[-1] for note in found.notes] == ["load.", "laod."]


@pytest.mark.parametrize("has_ids", [True, False])
def test_no_bridge_is_lost_however_its_blanks_fall(tmp_path, has_ids):
    rng = np.random.default_rng(0)
    for _ in range(15):
        rows = rng.choice([1, 2, 5, 50])
        frame = pd.DataFrame(rng.uniform(1, 3, (rows, 3)).round(2), columns=["span_m", "load", "depth"])
        frame = frame.assign(stirrups="Yes").mask(rng.random((rows, 4)) < 0.6)
        if has_ids:
            frame.insert(0, "name", [f"Mill Lane {row}" for row in range(rows)])

        text = frame.to_csv(index=False)
        found = bridges(tmp_path, text if has_ids else text + "1,1,1,Yes\n")

        expected = frame.dropna(how="all")[["span_m", "load", "depth"]]
        assert np.array_equal(found.values[: None if has_ids else -1, :3], expected, equal_nan=True), text


@pytest.mark.parametrize("heading", ["span", "Span (ft)", "SPAN_mm", "span [cm]"])
def test_an_input_under_another_unit_is_refused_and_not_taken_for_unknown(tmp_path, heading):
    with pytest.raises(InputError, match="where the model's input is 'span_m'"):
        bridges(tmp_path, f"{heading},load\n900,2\n")


def test_a_column_that_only_begins_like_an_input_is_unused(tmp_path):
    assert np.isnan(bridges(tmp_path, "span_count,load\n3,2\n").values[0, 0])


def test_a_factor_that_is_no_target_is_neither_an_input_nor_planned(frame):
    table = frame.rename(columns={"bending": "eta_bending", "shear": "η shear", "spare": "etage"})

    names = [each.name for each in read_analyses([Table.read(table)], ["eta_bending"], ()).inputs]

    assert "η shear" not in names and "etage" in names
    assert list(plan_analyses(table, 5).columns)[2:] == names
