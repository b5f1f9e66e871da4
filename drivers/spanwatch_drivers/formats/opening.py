"""From a path to a Recording: the format's reader, the choice of channels, and the facts that the file lacks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from spanwatch_drivers.formats.choosing import Column, accelerations, by_rate, columns_of, listed, matching
from spanwatch_drivers.formats.labels import name_key, to_m_s2
from spanwatch_drivers.formats.recording import Channel, Piece, Recording
from spanwatch_drivers.formats.series import Defaults, NotARecording, Series, Source, naming, refuse_too_many
from spanwatch_drivers.formats.zones import both_passes, clock_seconds, one_to_utc
from spanwatch_models.errors import InputError

MAX_RATE_HZ = 1e7
# format: (the module that reads it, suffixes)
FORMATS = {
    "NPZ": ("numpy_files", ".npz"),
    "NPY": ("numpy_files", ".npy"),
    "TDMS": ("tdms", ".tdms"),
    "miniSEED": ("miniseed", ".mseed .mseed2 .mseed3 .miniseed .ms .msd .seed"),
    "UFF": ("uff", ".uff .unv .uff58 .uf"),
    "LVM": ("lvm", ".lvm"),
    "MAT": ("matlab", ".mat"),
    "HDF5": ("hdf5", ".h5 .hdf5 .hdf .he5 .nc"),
    "text": ("text", ".csv .tsv .txt .dat .asc .tab .log .xlsx .xlsm .xls .ods"),
}
# What a file begins with outranks its suffix; miniSEED archives use none.
_SIGNATURES = {
    "LVM": rb"LabVIEW Measurement",
    "miniSEED": rb"[\d ]{6}[DRQM][ \0][ -~]{12}[\x07\x08]|MS\x03",
    "UFF": rb"    -1 *\r?\n +\d+",
}
_TIME_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[-_T ]?(\d\d)[-_:.h]?(\d\d)(?:[-_:.m]?(\d\d))?(Z?)(?!\d)"
)


def read_recording(
    path: str | Path,
    *,
    channels: str | Sequence[str] | None = None,
    rate_hz: float | None = None,
    variable: str | None = None,
    defaults: Defaults | None = None,
) -> Recording:
    """Open a file of any supported format. Samples are read on demand: `read_recording(path).read()` gives them all.

    `channels` picks channels by name; otherwise the accelerations are taken. `variable` picks an array or a group.
    `rate_hz` overrides the file's rate, while `defaults` only supplies what the file lacks.
    """
    defaults, channels = defaults or Defaults(), [channels] if isinstance(channels, str) else channels
    source = Source(Path(path), replace(defaults, variable=variable or defaults.variable))
    with opened(source) as (kind, columns):
        chosen = matching(columns, channels) if channels else accelerations(columns)
        if missing := [name for name in channels or () if name not in [column.name for column in chosen]]:
            raise InputError(f"it has no channel {missing[0]!r}. Its channels are {listed([c.name for c in columns])}.")
        if len(by_rate(chosen)) > 1:
            raise InputError("these channels are sampled at different rates. Choose channels that share one.")
        return assemble(source, kind, chosen, columns, rate_hz)


def format_of(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(128)
    if not head:
        raise NotARecording("the file is empty. Copy it again once the logger has written it.")
    by_content = (kind for kind, signature in _SIGNATURES.items() if re.match(signature, head))
    by_suffix = (kind for kind, (_, suffixes) in FORMATS.items() if path.suffix.lower() in suffixes.split())
    if kind := next(by_content, None) or next(by_suffix, None):
        return kind
    known = ", ".join(suffixes.split()[0] for _, suffixes in FORMATS.values())
    raise NotARecording(f"its format is not known. Unpack it if it is compressed, or export it as one of {known}.")


@contextmanager
def opened(source: Source) -> Iterator[tuple[str, list[Column]]]:
    """The file's format and channels. Complaints from within name the file, and release it."""
    with naming(source.path):
        try:
            kind = format_of(source.path)
            series = import_module(f"{__package__}.readers.{FORMATS[kind][0]}").read_series(source)
            refuse_too_many(sum(len(one.names) for one in series))
            yield kind, columns_of(series, source.defaults)
        except BaseException:
            with closing(source.resources):
                raise


def assemble(
    source: Source, kind: str, chosen: list[Column], columns: list[Column], rate_hz: float | None = None
) -> Recording:
    """The chosen columns, which share a rate, as one recording."""
    if rate_hz is None and chosen[0].series.rate_doubt:
        raise InputError(chosen[0].series.rate_doubt)
    rate_hz = rate_hz if rate_hz is not None else chosen[0].series.rate_hz or source.defaults.rate_hz
    if rate_hz is None:
        raise InputError("its sampling rate is unknown. Give it with --rate, or as rate_hz in [recordings].")
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise InputError(f"a sampling rate of {rate_hz:g} Hz is not possible. Give the true one with --rate.")
    all_series = [series for column in chosen for series, _ in column.parts]
    earliest = min(all_series, key=lambda series: clock_seconds(series.start) if series.start else float("inf"))
    start, start_doubt, passes = _start(earliest, source)
    channels = tuple(_channel(column, kind, source.defaults) for column in chosen)
    taken = {id(column.parts) for column in chosen}
    left_out = tuple(column.name for column in columns if id(column.parts) not in taken)
    pieces = _pieces(chosen, earliest.start, rate_hz)
    return Recording(source.path, kind, float(rate_hz), start, channels, start_doubt, left_out, pieces, source, passes)


def _pieces(chosen: list[Column], start: datetime | None, rate_hz: float) -> tuple[Piece, ...]:
    uses: dict[int, list[tuple[Series, int, int]]] = defaultdict(list)
    for target, column in enumerate(chosen):
        for series, index in column.parts:
            uses[id(series)].append((series, index, target))
    pieces = []
    for use in uses.values():
        (series, *_), indices, targets = zip(*use, strict=True)
        delay_s = clock_seconds(series.start) - clock_seconds(start) if series.start and start else 0
        pieces.append(Piece(series, round(delay_s * rate_hz), indices, targets))
    return tuple(pieces)


def _channel(column: Column, kind: str, defaults: Defaults) -> Channel:
    scale = defaults.scale_m_s2
    if isinstance(scale, Mapping):
        scale = {name_key(name): value for name, value in scale.items()}.get(name_key(column.name))
    unit = column.unit or defaults.unit or ("m/s²" if kind == "NPZ" and scale is None else None)
    return Channel(column.name, unit, to_m_s2(unit) or scale)


def _start(series: Series, source: Source) -> tuple[datetime | None, str | None, tuple[datetime, ...]]:
    if series.start_doubt:
        return None, series.start_doubt, ()
    start = series.start
    if start is None and source.defaults.start is None:  # a declared start is dealt out among the files, later
        start = _time_in_name(source.path) or series.created
    if start is None or (start.tzinfo is None and source.defaults.timezone is None):
        return start, None, ()
    try:
        return one_to_utc(start, source.defaults.timezone), None, ()
    except InputError as error:
        return None, str(error), both_passes(start, source.defaults.timezone or UTC)


def _time_in_name(path: Path) -> datetime | None:
    if found := _TIME_IN_NAME.search(path.name):
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC if found[7] else None)
    return None
