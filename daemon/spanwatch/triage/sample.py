"""Made-up steel girder bridges to try triage on. The formula is no design check, and no basis for real decisions."""

from pathlib import Path

import numpy as np

from spanwatch.csv_text import save_csv
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.surrogate.design import latin_hypercube

TITLE = "Made up from a simple formula, to try spanwatch triage. No basis for real decisions."
ANALYSES, BRIDGES = 600, 40
YIELD_MPA = {"S235": 235, "S275": 275, "S355": 355}
IN_DRAWINGS = ("flange_cm2", "web_mm", "steel", "corrosion_percent")


def made_up_bridges(count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Longer spans have deeper girders and larger flanges."""
    span, depth, flange, web, steel, spacing, corrosion, traffic = latin_hypercube(count, 8, rng).T
    span_m = 10 + 30 * span
    return {
        "span_m": span_m.round(1),
        "depth_m": (span_m / (16 + 8 * depth)).round(2),
        "spacing_m": (2 + 1.5 * spacing).round(2),
        "flange_cm2": (span_m * (6 + 5 * flange) + 40).round(),
        "web_mm": (8 + 8 * web).round(1),
        "steel": np.array(list(YIELD_MPA))[(3 * steel).astype(int)],
        "corrosion_percent": (20 * corrosion).round(1),
        "axle_kn": (200 + 200 * traffic).round(),
    }


def compliance(bridges: dict[str, Array]) -> dict[str, Array]:
    """One simply supported girder: its flanges carry the moment, and its web, which may buckle, the shear."""
    span_m, depth_m, web_m = bridges["span_m"], bridges["depth_m"], bridges["web_mm"] / 1e3
    strength_kpa = (
        1e3 * np.array([YIELD_MPA[name] for name in bridges["steel"]]) * (1 - bridges["corrosion_percent"] / 100)
    )
    line_kn_m, axle_kn = 15 * bridges["spacing_m"], 1.5 * bridges["axle_kn"]
    moment_kn_m, shear_kn = line_kn_m * span_m**2 / 8 + axle_kn * span_m / 4, line_kn_m * span_m / 2 + axle_kn
    buckling = np.minimum(1, 70 * web_m / depth_m)
    return {
        "eta_bending": strength_kpa * bridges["flange_cm2"] / 1e4 * depth_m / moment_kn_m,
        "eta_shear": 0.58 * strength_kpa * depth_m * web_m * buckling / shear_kn,
    }


def write_sample(folder: Path) -> list[Path]:
    """A table of analyses, and a portfolio with gaps and one bridge that is too long for it."""
    rng = np.random.default_rng(0)
    analysed, owned = made_up_bridges(ANALYSES, rng), made_up_bridges(BRIDGES, rng)
    analysed |= {name: eta.round(4) for name, eta in compliance(analysed).items()}
    owned["span_m"][owned["span_m"].argmax()] = 44
    owned |= {
        name: np.where(rng.random(BRIDGES) < 0.3, np.array(None), owned[name].astype(object)) for name in IN_DRAWINGS
    }
    names = np.array([f"Sample {number:02}" for number in range(1, BRIDGES + 1)])
    tables = {folder / "analyses.csv": analysed, folder / "portfolio.csv": {"bridge": names} | owned}
    for path in filter(Path.exists, tables):
        raise InputError(f"{path} exists already. Choose another folder.")
    for path, columns in tables.items():
        save_csv(path, list(columns), zip(*(column.tolist() for column in columns.values()), strict=True), TITLE)
    return list(tables)
