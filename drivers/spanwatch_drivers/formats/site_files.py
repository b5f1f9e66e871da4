"""One file as a site sees it: its channels, in m/s² and UTC."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from spanwatch_drivers.formats.choosing import by_rate, listed, matching
from spanwatch_drivers.formats.opening import assemble, opened
from spanwatch_drivers.formats.recording import Recording
from spanwatch_drivers.formats.series import Defaults, NotARecording, Source
from spanwatch_drivers.formats.zones import NO_ZONE, one_to_utc
from spanwatch_models.errors import InputError

_UNFINISHED_OR_HIDDEN = re.compile(r"^[.~]|(~|\.(tmp|temp|part|partial|filepart|crdownload|tdms_index))$", re.I)


def is_ignored(name: str) -> bool:
    return bool(_UNFINISHED_OR_HIDDEN.search(name))


def natural_order(path: Path) -> list[str]:
    """rec2 comes before rec10, and before a second rec2 that was saved as "rec2 (1)"."""
    parts = re.split(r"(\d+)", str(path).removesuffix(path.suffix))
    return [*(part.zfill(20) if part.isdigit() else part for part in parts), path.suffix]


def declared_start(defaults: Defaults) -> datetime:
    if defaults.start is None:
        raise InputError(
            "it does not say when it starts. Put the time in each file's name, with a year of four digits, as in "
            "deck_20251002_093000. Or, only if the files follow each other without gaps, give start in [recordings]."
        )
    return one_to_utc(defaults.start, defaults.timezone)


def site_recordings(path: Path, channel_names: Sequence[str], defaults: Defaults) -> list[Recording]:
    """The site's channels in one file, as a recording per rate. Closing any of them closes the file.

    A start of None means one of its `passes`, or else the declared one.
    """
    source = Source(path, defaults, tuple(channel_names))
    with opened(source) as (kind, columns):
        chosen = matching(columns, channel_names)
        if not chosen and not any(column.series.is_named for column in columns):
            raise NotARecording(
                f"its {len(columns)} columns have no names. Name them all, in their order, as channels in [recordings]."
            )
        if not chosen:
            raise NotARecording(
                f"it has none of the site's channels ({listed(channel_names)}), "
                f"but {listed([column.name for column in columns])}. Name the [[channels]] as the file does."
            )
        recordings = [assemble(source, kind, alike, columns) for alike in by_rate(chosen)]
        for recording in recordings:
            _check_for_site(recording, defaults)
    return recordings


def _check_for_site(recording: Recording, defaults: Defaults) -> None:
    if recording.start_doubt and not recording.passes:
        raise InputError(recording.start_doubt)
    if not recording.passes and (recording.start or declared_start(defaults)).tzinfo is None:
        raise InputError(NO_ZONE)
    for channel in recording.channels:
        if channel.scale_m_s2 is None and channel.unit is None:
            raise InputError(f'channel {channel.name!r} has no unit. Give it in [recordings], such as unit = "g".')
        if channel.scale_m_s2 is None:
            raise InputError(
                f"channel {channel.name!r} is in {channel.unit}, which is no acceleration. "
                "Say how many m/s² one of them is, as scale_m_s2 in [recordings]."
            )
