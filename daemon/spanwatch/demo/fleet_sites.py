"""Stand-ins for bridges, which say what a script tells them in a real site's messages, and answer as one does.

They measure nothing. Their layout is the sample bridge's, and their modes are its surrogate's, with weather and noise.
"""

import json
import math
import secrets
import tomllib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import numpy as np

from spanwatch import messages
from spanwatch.demo.sample import shipped
from spanwatch.messages import Body, site_layout
from spanwatch.settings.site import SINGLE_DECK, Site
from spanwatch.store.outbox import Message
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.verdicts import QUANTILES
from spanwatch_models.surrogate.runtime import Surrogate

WINDOW = timedelta(minutes=30)
MODES = 8
NORMAL = "No change since the baseline."
SAMPLING = {"deck": SINGLE_DECK, "method": "default", "r_hat": 1.0, "ess": 2000, "converged": True, "at_bounds": ()}
QUAKE: Body = {"stage": "compared", "likely": "earthquake", "duration_s": 24, "peak_channel": "A5", "record": None}
NEW_ALERT: Body = {
    **{"change": "opened", "deck": SINGLE_DECK, "severity": "warning", "next_step": "Inspect the bridge."},
    **dict.fromkeys(("subjects", "evidence", "rivals"), ()),
    **dict.fromkeys(("escalated", "closed", "closed_because", "acknowledged", "acknowledged_by", "muted_until")),
}
Z_OF_QUANTILES = (-1.645, -0.674, 0, 0.674, 1.645)


@cache
def sample_layout() -> Body:
    return site_layout(Site.model_validate(tomllib.loads(shipped("site.toml").decode())))


@cache
def _surrogate() -> Surrogate:
    return Surrogate(shipped("surrogate.onnx"))


class StandIn:
    """Each method returns the messages to publish, and keeps the numbered ones in `outbox`."""

    def __init__(self, site_id: str, seed: int = 0) -> None:
        self.site_id, self.stream = site_id, secrets.token_hex(8)
        self.outbox: list[Message] = []
        self._alerts: dict[int, Body] = {}
        self._rng = np.random.default_rng(seed)

    def say(self, name: str, body: Body, retain: bool = False) -> list[Message]:
        seq = len(self.outbox) + 1
        payload = to_json(messages.envelope(name, self.site_id, seq, self.stream) | body)
        self.outbox.append(Message(seq, messages.topic(self.site_id, name), payload, retain))
        return self.outbox[-1:]

    def status(self, online: bool) -> list[Message]:
        return [Message(0, messages.topic(self.site_id, "status"), to_json({"online": online}), retain=True)]

    def layout(self, name: str | None = None) -> list[Message]:
        return self.say("layout", sample_layout() | {"name": name}, retain=True)

    def health(self, time: datetime) -> list[Message]:
        values = {"version": "stand-in", "driver": "simulated", "driver_state": "running", "healthy": True}
        return self.say("health", messages.health(values | {"problems": [], "unsent_messages": 0}, time))

    def window(
        self,
        start: datetime,
        state: str = "normal",
        reason: str = NORMAL,
        losses: Mapping[int, float] | None = None,
        dead: str | None = None,
        replaces: str | None = None,
    ) -> list[Message]:
        """`losses` are shares of stiffness by region, and `dead` names a channel."""
        (deck,), when = sample_layout()["decks"], {"window_start": iso_utc(start)}
        stiffness = [1 - (losses or {}).get(region["region"], 0) for region in deck["regions"]]
        air_c = round(9 - 5 * math.cos(math.tau * (start.timestamp() / 86_400 - 0.15)) + self._rng.normal(0, 0.3), 1)
        channels = [self._channel(channel["name"], channel["name"] == dead) for channel in deck["channels"]]
        measured = {"modes": self._modes(stiffness, air_c), "channels": channels, "temperatures_c": {"air": air_c}}
        posterior = SAMPLING | {"provisional": state == "learning", "regions": _regions(stiffness)}
        novelty = self._rng.uniform(0.1, 0.5) + 3 * (state in ("damage", "changed"))
        verdict = {"state": state, "reason": reason, "deck": SINGLE_DECK}
        decks = [verdict | {"novelty": None if state == "learning" else round(novelty, 3)}]
        return [
            *self.say("modes", when | measured),
            *self.say("posterior", when | posterior),
            *self.say("verdict", when | verdict | {"decks": decks, "replaces": replaces}, retain=True),
        ]

    def alert(self, time: datetime, kind: str, message: str, **fields: Any) -> list[Message]:
        """Opens one, or changes the one whose `id` is given."""
        new: Body = NEW_ALERT | {"id": len(self._alerts) + 1, "opened": iso_utc(time)}
        news = {"time": iso_utc(time), "last_seen": iso_utc(time), "kind": kind, "message": message}
        alert: Body = self._alerts.get(fields.get("id", 0), new) | news | fields
        self._alerts[alert["id"]] = alert
        return self.say("alert", alert)

    def shaking(self, started: datetime, peak_m_s2: float, change: float = 0, **fields: object) -> list[Message]:
        """An earthquake, after which the first mode's frequency has changed by this share."""
        mode = {"deck": SINGLE_DECK, "before_hz": 3.0, "after_hz": 3 * (1 + change), "change": change}
        found = QUAKE | {"started": iso_utc(started), "peak_m_s2": peak_m_s2, "peaks_m_s2": {"A5": peak_m_s2}}
        found["outcome"] = "fallen" if change else "unchanged"
        found["modes"] = [mode | {"change_std": 0.004, "fallen": change < 0}]
        words = f"An earthquake shook the deck, with a peak of {peak_m_s2:g} m/s² at A5."
        return self.say("event", messages.event("shaking", words, started) | found | fields)

    def answer(self, payload: bytes) -> list[Message]:
        request, now = json.loads(payload), datetime.now(UTC)
        if request["action"] == "resend":
            kept = self.outbox[request["first_seq"] - 1 : request["last_seq"]]
            done = self.say("event", messages.event("request_done", f"{len(kept)} messages are sent again.", now))
            return done + [Message(message.seq, message.topic, message.payload, retain=False) for message in kept]
        alert = self._alerts[request["alert"]]
        seen = {"change": "acknowledged", "acknowledged": iso_utc(now), "acknowledged_by": request["by"]}
        return self.alert(now, alert["kind"], alert["message"], id=alert["id"], **seen)

    def _modes(self, stiffness: list[float], air_c: float) -> list[Body]:
        modes = _surrogate().predict([stiffness])
        return [self._mode(i + 1, float(modes.frequencies_hz[0, i]), modes.shapes[0, i], air_c) for i in range(MODES)]

    def _mode(self, number: int, true_hz: float, shape: Any, air_c: float) -> Body:
        corrected_hz = true_hz * self._rng.normal(1, 0.001)
        return {
            "deck": SINGLE_DECK,
            "mode": number,
            "frequency_hz": round(corrected_hz * (1 - 0.0015 * (air_c - 9)), 6),
            "frequency_std_hz": round(0.001 * corrected_hz, 6),
            "corrected_hz": round(corrected_hz, 6),
            "damping_ratio": round(self._rng.normal(0.015, 0.001), 6),
            "mac": 0.998,
            "shape_real": (shape.astype(float) / np.linalg.norm(shape)).round(4),
            "shape_imag": self._rng.normal(0, 0.005, len(shape)).round(4),
        }

    def _channel(self, name: str, is_dead: bool) -> Body:
        level = None if is_dead else round(self._rng.lognormal(-5.5, 0.2), 6)
        faults = [{"kind": "constant", "cause": "gives a constant value"}] * is_dead
        return {"deck": SINGLE_DECK, "channel": name, "rms_m_s2": level, "used": not is_dead, "faults": faults}


def _regions(stiffness: list[float]) -> list[Body]:
    return [
        {"region": number, "mean": k, "damage_probability": float(k < 1)}
        | {name: round(k + z * (1 - k) / 8, 4) for name, z in zip(QUANTILES, Z_OF_QUANTILES, strict=True)}
        for number, k in enumerate(stiffness, 1)
    ]
