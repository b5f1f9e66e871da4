"""A copy of a site file with calibrated values. Its comments and layout stay."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial, reduce
from itertools import zip_longest
from pathlib import Path
from typing import Any

import tomlkit

from spanwatch.settings.bridge import StretchSettings
from spanwatch.settings.site import Deck, Site
from spanwatch_models.errors import InputError
from spanwatch_models.files import whole_file
from spanwatch_models.structure.fittings import RIGID, SPRINGS, Stretch
from spanwatch_models.structure.girder import Girder

DIGITS = 5
HEADING = "# Written by `spanwatch model calibrate`: [bridge] holds fitted values.\n"


def check_destination(site_file: Path, out: Path, overwrite: bool) -> None:
    if out.exists() and out.samefile(site_file):
        raise InputError(f"{out} is the site file itself, which is never changed. Choose another name with --out.")
    if out.absolute().parent.resolve() != site_file.absolute().parent.resolve():
        raise InputError(f"{out} must lie in the folder of {site_file}, because the paths in it are relative to that.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another name with --out, or replace it with --force.")


def write_calibrated(
    site_file: Path, out: Path, site: Site, decks: Sequence[Deck], drawn: Girder, fitted: Girder
) -> None:
    """`decks` are equal, and all take the fitted values."""
    document: Any = tomlkit.parse(site_file.read_text(encoding="utf-8-sig"))
    index, structure = next((i, s) for i, s in enumerate(site.structures) if decks[0] in site.decks_of(s))
    assert structure.bridge is not None
    bridge, whole = (document["decks"][index] if site.decks else document)["bridge"], structure.bridge.girder()
    if structure.bridge.joints:
        drawn, fitted = whole, reduce(partial(_with_fitted_deck, drawn, fitted), decks, whole)
    for key in (field.name for field in fields(Girder) if field.name != "sections"):
        if getattr(fitted, key) != getattr(drawn, key):
            bridge[key] = _spelled(getattr(fitted, key))
    for added in fitted.sections[len(drawn.sections) :]:
        ends_m = {"from_m": round(added.from_m, 9), "to_m": round(added.to_m, 9)}
        bridge.setdefault("sections", tomlkit.aot()).append(ends_m)
    for section, before, after in zip_longest(bridge.get("sections", ()), drawn.sections, fitted.sections):
        for key, (start, end) in after.values.items():
            if before is None or (start, end) != before.values[key]:
                section[key] = _spelled(start if start == end else (start, end))
    with whole_file(out) as file:
        Path(file.name).chmod(site_file.stat().st_mode & 0o777)  # it may hold secrets
        file.write((HEADING + tomlkit.dumps(document)).encode())


def _with_fitted_deck(drawn: Girder, fitted: Girder, whole: Girder, deck: Deck) -> Girder:
    """A viaduct in which one deck has these values, as further sections and at its own supports and regions."""
    changed = [key for key in StretchSettings.model_fields if getattr(fitted, key, 0) != getattr(drawn, key, 0)]
    own = [Stretch(0, fitted.length_m, {key: (getattr(fitted, key),) * 2 for key in changed}), *fitted.sections]
    placed = [
        Stretch(deck.start_m + part.from_m, deck.start_m + part.to_m, values)
        for part in own
        if (values := {key: ends for key, ends in part.values.items() if key in changed})
    ]
    lists: dict[str, Any] = {}
    for key in (key for key in SPRINGS if getattr(fitted, key) != getattr(drawn, key)):
        lists[key] = _spliced(whole.springs(key).tolist(), deck.first_span, fitted.springs(key).tolist())
    if fitted.region_factors:
        factors = whole.region_factors or (1.0,) * whole.region_count
        lists["region_factors"] = _spliced(factors, deck.first_region, fitted.region_factors)
    return replace(whole, sections=(*whole.sections, *placed), **lists)


def _spliced(values: Sequence[float], first: int, new: Sequence[float]) -> tuple[float, ...]:
    return (*values[:first], *new, *values[first + len(new) :])


def _spelled(value: float | tuple[float, ...]) -> Any:
    def number(single: float) -> str:
        return '"rigid"' if single == RIGID else f"{single:.{DIGITS}g}".replace("e+0", "e").replace("e+", "e")

    return tomlkit.value(f"[{', '.join(map(number, value))}]" if isinstance(value, tuple) else number(value))
