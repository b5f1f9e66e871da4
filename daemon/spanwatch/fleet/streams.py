"""Which of a site's numbered messages have come. Each stream is its highest `seq` and the gaps below it."""

from dataclasses import dataclass

from spanwatch.store.database import Database, Row, first_row, insert


@dataclass(frozen=True)
class Arrival:
    """A message that was not seen before."""

    site: Row  # of `site_records`; the intake saves it
    stream: int
    seq: int
    time: str

    @property
    def origin(self) -> Row:
        return {"site": self.site["site"], "stream": self.stream, "seq": self.seq}

    def supersedes(self, stored: Row | None) -> bool:
        """Whether it is a later word than the message that this row came from."""
        if stored is None:
            return True
        return bool(self.seq > stored["seq"] if self.stream == stored["stream"] else self.stream == self.site["stream"])


def admit(db: Database, site: Row, stream_name: str, seq: int, is_retained: bool, now: str) -> Arrival | None:
    """Tick a message off, or return None if it is a repeat. It also finds out the site's present stream."""
    stream, highest = _stream(db, site["site"], stream_name)
    if site["stream"] is None or (
        stream != site["stream"] and not is_retained and not _is_inherited(db, site["stream"], seq) and seq > highest
    ):
        site["stream"] = stream
    if seq > highest:
        _add_gap(db, stream, highest + 1, seq - 1, now)
    elif gap := _gap_around(db, stream, seq):
        db.execute("delete from gaps where stream = ? and last_seq = ?", (stream, gap["last_seq"]))
        _add_gap(db, stream, gap["first_seq"], seq - 1, now)
        _add_gap(db, stream, seq + 1, gap["last_seq"], now)
    else:
        return None
    db.execute("update streams set highest_seq = ?, messages = messages + 1 where id = ?", (max(seq, highest), stream))
    return Arrival(site, stream, seq, now)


def _stream(db: Database, site_id: str, name: str) -> tuple[int, int]:
    found = db.execute("select id, highest_seq from streams where site = ? and stream = ?", (site_id, name)).fetchone()
    return found or (insert(db, "streams", [{"site": site_id, "stream": name}]), 0)


def _is_inherited(db: Database, present_stream: int, seq: int) -> bool:
    """A restored database counts on from its backup, and answers for the numbers before that in the backup's stream.

    So if this is such an answer, the present stream has no number up to this one, and none of them is missing.
    """
    gap = _gap_around(db, present_stream, seq)
    if gap is None or not gap["tries"]:
        return False
    db.execute("delete from gaps where stream = ? and last_seq <= ?", (present_stream, seq))
    db.execute(
        "update gaps set first_seq = ? where stream = ? and last_seq = ?", (seq + 1, present_stream, gap["last_seq"])
    )
    return True


def _gap_around(db: Database, stream: int, seq: int) -> Row | None:
    gap = first_row(db, "select * from gaps where stream = ? and last_seq >= ? order by last_seq limit 1", stream, seq)
    return gap if gap and gap["first_seq"] <= seq else None


def _add_gap(db: Database, stream: int, first: int, last: int, due: str) -> None:
    if first <= last:
        db.execute(
            "insert into gaps (stream, first_seq, last_seq, due) values (?, ?, ?, ?)", (stream, first, last, due)
        )
