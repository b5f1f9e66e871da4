"""Times and counts, as the pages and the hub word them."""

from datetime import datetime, tzinfo


def local(time: datetime | str, zone: tzinfo) -> datetime:
    return (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(zone)


def day(time: datetime | str, zone: tzinfo) -> str:
    return f"{local(time, zone):%d %b %Y}".lstrip("0")


def moment(time: datetime | str, zone: tzinfo) -> str:
    return f"{day(time, zone)} {local(time, zone):%H:%M %Z}"


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
