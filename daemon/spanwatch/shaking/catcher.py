"""Watches the samples as they arrive, and keeps the record around each earthquake or impact."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from math import inf, isfinite

from spanwatch.settings.events import EventSettings
from spanwatch.settings.site import Site
from spanwatch.shaking.event import Shaking
from spanwatch.shaking.files import EventFiles
from spanwatch.windows import Grid, assemble, clip
from spanwatch_drivers.protocol import Block
from spanwatch_models.shaking.peaks import likely_cause, peaks_m_s2
from spanwatch_models.shaking.trigger import Rules, Trigger

FIRST_NEWS, NEWS_EVERY = timedelta(seconds=2), timedelta(seconds=5)
LONGEST = timedelta(minutes=5)
RUN_UP = timedelta(seconds=10)  # before the trigger, where the shaking may have begun
GROWTH = 1.25  # a peak that has grown so much is news
SAVE_TRAFFIC_S = 3600


def rules_of(events: EventSettings) -> Rules:
    return Rules(events.sta_lta_ratio, events.traffic_margin, events.min_rms_m_s2, events.min_channels)


@dataclass
class _Open:
    started: datetime
    last_loud: datetime
    news_due: datetime
    told_m_s2: float = 0


class Catcher:
    """`tell` hears of an event within seconds, again as its peak grows, and when it has ended."""

    def __init__(self, site: Site, tell: Callable[[Shaking], None]) -> None:
        self._site, self._tell, self._files = site, tell, EventFiles(site)
        self._before = timedelta(seconds=site.events.before_seconds)
        self._after = timedelta(seconds=site.events.after_seconds)
        self._trigger = Trigger(rules_of(site.events), self._files.load_traffic())
        self._saved_slots, self._saved_s = self._trigger.slots, -inf
        self._held: deque[Block] = deque()
        self._open: _Open | None = None

    def add(self, block: Block) -> None:
        if not self._site.events.enabled or not len(block.acceleration_m_s2):
            return
        block = replace(block, start_utc=block.start_utc.astimezone(UTC))
        continues = self._join(block)
        self._held.append(block)
        for loud in self._trigger.feed(block.acceleration_m_s2, block.rate_hz, continues):
            first, stop = (block.start_utc + timedelta(seconds=row / block.rate_hz) for row in (loud.first, loud.stop))
            self._end_if_over(first)
            if self._open:
                self._open.last_loud = stop
            elif loud.is_onset:
                self._open = _Open(first.replace(microsecond=0), stop, first + FIRST_NEWS)
        self._end_if_over(block.end_utc)
        if self._open and self._open.news_due <= min(block.end_utc, self._open.last_loud + NEWS_EVERY):
            self._report(self._open, has_ended=False)
        self._forget()
        if time.monotonic() - self._saved_s > SAVE_TRAFFIC_S:
            self._save_traffic()

    def close(self) -> None:
        self._end()
        self._save_traffic()

    def _join(self, block: Block) -> bool:
        """Whether the block continues those that are held. One from before them starts afresh."""
        if not self._held or block.rate_hz != self._held[-1].rate_hz:
            return False
        gap_samples = (block.start_utc - self._held[-1].end_utc).total_seconds() * block.rate_hz
        if gap_samples < -block.rate_hz:
            self._end()
            self._held.clear()
        return abs(gap_samples) < 0.5

    def _forget(self) -> None:
        """And copy what is kept of the newest block, which the driver may reuse."""
        newest = self._held.pop()
        needed_from = (self._open.started if self._open else newest.end_utc - FIRST_NEWS) - self._before
        while self._held and self._held[0].end_utc <= needed_from:
            self._held.popleft()
        kept = clip(newest, needed_from, newest.end_utc)
        self._held.append(replace(kept, acceleration_m_s2=kept.acceleration_m_s2.copy()))

    def _end_if_over(self, now: datetime) -> None:
        if self._open and now >= min(self._open.last_loud, self._open.started + LONGEST) + self._after:
            self._end()

    def _end(self) -> None:
        if self._open:
            self._report(self._open, has_ended=True)
            self._open = None

    def _report(self, event: _Open, has_ended: bool) -> None:
        """The record is saved with each report, as the power may not outlast the shaking."""
        start, end = event.started - self._before, event.last_loud + self._after
        record = assemble(start, Grid(end - start), self._held).as_block()
        samples = record.acceleration_m_s2
        run_up = max(round((event.started - RUN_UP - record.start_utc).total_seconds() * record.rate_hz), 0)
        peaks = [round(peak, 4) if isfinite(peak) else None for peak in peaks_m_s2(samples, run_up).tolist()]
        shaking = Shaking(
            started=event.started,
            stage="ended" if has_ended else "shaking",
            likely=likely_cause(samples[run_up:], record.rate_hz, [deck.columns for deck in self._site.all_decks]),
            duration_s=round((event.last_loud - event.started).total_seconds(), 1),
            peaks_m_s2=dict(zip(self._site.channel_names, peaks, strict=True)),
            record=self._files.save_record(event.started, record),
        )
        event.news_due = record.end_utc + NEWS_EVERY
        if has_ended or shaking.peak_m_s2 > GROWTH * event.told_m_s2:
            event.told_m_s2 = shaking.peak_m_s2
            self._tell(shaking)

    def _save_traffic(self) -> None:
        if self._trigger.slots is not self._saved_slots:
            self._saved_slots, self._saved_s = self._trigger.slots, time.monotonic()
            self._files.save_traffic(self._saved_slots)
