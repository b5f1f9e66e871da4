"""What a subscriber may ask of the site: messages again, or an alert acknowledged. Nothing else."""

import logging
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from spanwatch.alerts.actions import acknowledge
from spanwatch.service.events import Events, RateLimit
from spanwatch.settings.site import Site
from spanwatch.store.outbox import LARGEST_SEQ, Outbox
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

LARGEST_REQUEST_BYTES = 8192
LONGEST_RANGE = 10_000
MOST_REQUESTS_A_MINUTE = 20
ONE_LINE = r"^[^\x00-\x1f\x7f]*$"
Number = Annotated[int, Field(ge=1, le=LARGEST_SEQ)]


class Resend(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    action: Literal["resend"]
    first_seq: Number
    last_seq: Number


class Acknowledge(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    action: Literal["acknowledge"]
    alert: Number
    by: str = Field("", max_length=100, pattern=ONE_LINE)
    why: str = Field("", max_length=500, pattern=ONE_LINE)


REQUEST: TypeAdapter[Resend | Acknowledge] = TypeAdapter(Annotated[Resend | Acknowledge, Field(discriminator="action")])
FORMS = '{"action": "resend", "first_seq": 1, "last_seq": 9} or {"action": "acknowledge", "alert": 1, "by": "a name"}'


class RequestDesk:
    """Each request is answered by an event."""

    def __init__(self, site: Site, outbox: Outbox, events: Events) -> None:
        self._site, self._outbox, self._events = site, outbox, events
        self._limit = RateLimit(MOST_REQUESTS_A_MINUTE, 60)
        self._complaints = RateLimit(1, 60)

    def handle(self, payload: bytes) -> None:
        if not self._limit.admit():
            if self._complaints.admit():
                self._events.tell("request_refused", f"Requests beyond {MOST_REQUESTS_A_MINUTE} a minute are ignored.")
            return
        try:
            self._events.tell("request_done", self._obey(_parse(payload)))
        except InputError as error:
            self._events.tell("request_refused", f"A request was refused. {error}")

    def _obey(self, request: Resend | Acknowledge) -> str:
        if isinstance(request, Resend):
            first, last = request.first_seq, request.last_seq
            if not 0 <= last - first < LONGEST_RANGE:
                raise InputError(f"first_seq to last_seq must be a rising range of at most {LONGEST_RANGE} messages.")
            if count := self._outbox.resend(first, last):
                return f"{count} messages of seq {first} to {last} are sent again."
            return f"A subscriber asked whether it has missed seq {first} to {last}. There is nothing to send again."
        if not (self._site.mqtt and self._site.mqtt.allow_acknowledge):
            raise InputError("Acknowledging over MQTT needs allow_acknowledge = true in the site file's [mqtt].")
        acknowledge(self._site, request.alert, f"{request.by} (over MQTT)".strip(), why=request.why)
        return f"Alert {request.alert} is acknowledged."


def _parse(payload: bytes) -> Resend | Acknowledge:
    """The sender's text is never repeated, so it reaches no log and no other subscriber."""
    if len(payload) > LARGEST_REQUEST_BYTES:
        raise InputError(f"It is longer than {LARGEST_REQUEST_BYTES} bytes.")
    try:
        return REQUEST.validate_json(payload)
    except ValidationError:
        raise InputError(f"It must look like {FORMS}.") from None
