"""HDF5, through h5py: plain files, NetCDF-4 and MATLAB's version 7.3."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from spanwatch_drivers.formats.readers.variables import Variable, fact_table, is_fact, length_and_width, series_of
from spanwatch_drivers.formats.series import Series, Source
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError, needs_extra

with needs_extra("formats", "Reading HDF5 or MAT v7.3"):
    import h5py

MAX_DEPTH = 32


def read_series(source: Source) -> list[Series]:
    file = source.held_open(lambda: h5py.File(source.path, "r", locking=False))  # a lock could stop the logger

    def read(path: str, field: str | None, first: int, stop: int) -> Array:
        dataset = file()[path]
        time_axis = int(np.argmax(dataset.shape))
        index = tuple(slice(first, stop) if axis == time_axis else slice(None) for axis in range(dataset.ndim))
        stored: Array = (dataset.fields(field) if field else dataset)[index]
        return np.moveaxis(stored, time_axis, 0).reshape(stop - first, -1)

    variables = []
    for dataset, facts in _datasets(file(), {}, 0):
        if not (size := length_and_width(dataset.shape)):
            continue
        path, fields = dataset.name.strip("/"), dataset.dtype.names or ()
        is_complex = {"real", "imag"} <= set(fields)
        if fields and not is_complex:
            variables += [
                Variable(path, f, *size, dataset.dtype[f].kind, partial(read, path, f), facts) for f in fields
            ]
        else:
            group, _, name = path.rpartition("/")
            kind = "c" if is_complex else dataset.dtype.kind
            variables.append(Variable(group, name, *size, kind, partial(read, path, None), facts))
    return series_of(variables, source.defaults)


def _datasets(group: Any, inherited: Mapping[str, Any], depth: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each array of samples, with its own attributes and the facts around it. Links to other files are not followed."""
    if depth > MAX_DEPTH:
        raise InputError(f"its groups are nested more than {MAX_DEPTH} deep. Save the samples nearer the top.")
    members = {
        name: group[name]
        for name in group
        if not name.startswith("#") and isinstance(group.get(name, getlink=True), h5py.HardLink)
    }
    datasets = {name: one for name, one in members.items() if isinstance(one, h5py.Dataset) and one.shape is not None}
    small = {
        name: _value(dataset)
        for name, dataset in datasets.items()
        if is_fact(name, dataset.shape) or _matlab_class(dataset) == "char"
    }
    facts = fact_table(small, group.attrs, inherited)
    for name, member in members.items():
        if isinstance(member, h5py.Group):
            yield from _datasets(member, facts, depth + 1)
        elif name in datasets and name not in small and _matlab_class(member) not in ("cell", "datetime", "string"):
            yield member, fact_table(member.attrs, facts)


def _matlab_class(dataset: Any) -> str:
    return str(np.asarray(dataset.attrs.get("MATLAB_class", ""), dtype=str))


def _value(dataset: Any) -> Any:
    """MATLAB stores text as columns of character codes, and a cell array as references."""
    if _matlab_class(dataset) == "char":
        return ["".join(map(chr, codes)) for codes in np.atleast_2d(dataset[()].T)]
    if _matlab_class(dataset) == "cell":
        cells = [dataset.file[reference] for reference in dataset[()].ravel()]
        return [text for cell in cells if _matlab_class(cell) == "char" for text in _value(cell)]
    return dataset[()]
