"""MAT files: through scipy up to version 7, which it can only load whole, and as HDF5 from 7.3."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from spanwatch_drivers.formats.readers.variables import Variable, fact_table, in_memory, is_fact, series_of
from spanwatch_drivers.formats.series import MAX_WHOLE_BYTES, Series, Source, refuse_too_large
from spanwatch_models.arrays import Array


def read_series(source: Source) -> list[Series]:
    def load() -> list[Variable]:
        unpacked_bytes = 8 * sum(prod(shape) for _, shape, _ in whosmat(source.path))
        refuse_too_large(max(unpacked_bytes, source.path.stat().st_size), MAX_WHOLE_BYTES, "save it with -v7.3")
        return list(_variables(loadmat(source.path, simplify_cells=True), "", {}))

    loaded = source.remembered(load)

    def read(number: int, first: int, stop: int) -> Array:
        return loaded()[number].read(first, stop)

    try:
        variables = [replace(variable, read=partial(read, number)) for number, variable in enumerate(loaded())]
    except NotImplementedError:  # how scipy says "version 7.3"
        from spanwatch_drivers.formats.readers import hdf5

        return hdf5.read_series(source)
    return series_of(variables, source.defaults)


def _variables(struct: Mapping[str, Any], group: str, inherited: Mapping[str, Any]) -> Iterator[Variable]:
    members = {name: value for name, value in struct.items() if not name.startswith("__")}
    arrays = {name: np.asarray(value) for name, value in members.items() if not isinstance(value, dict | list)}
    small = {name: array for name, array in arrays.items() if is_fact(name, array.shape)}
    facts = fact_table(small, inherited)
    for name, value in members.items():
        if name in arrays and name not in small:
            yield from in_memory(group, name, arrays[name], facts)
        for number, inner in enumerate(value if isinstance(value, list) else [value], start=1):
            if isinstance(inner, dict):
                label = name if inner is value else f"{name}{number}"
                yield from _variables(inner, f"{group}/{label}".lstrip("/"), facts)
