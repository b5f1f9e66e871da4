"""What the hub accepts from a site: the published JSON Schemas, with limits, and nothing that they do not name."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from spanwatch.messages import Body, json_schema
from spanwatch.settings.section import Identifier
from spanwatch.strict_json import iso_utc

LONGEST_LIST = 10_000
LONGEST_TEXT, LONGEST_NAME = 20_000, 200
NAMES = {"site", "stream", "deck", "id", "channel", "kind", "name", "version"}  # they are keys, or stand on every row
LARGEST_NUMBER = 10**15
SITE_ID: TypeAdapter[str] = TypeAdapter(Identifier)
YEARS = range(1900, 3000)
CAUSES = ("malformed", "oversized", "wrong_site", "topic", "rate", "too_many", "failed")
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Refusal(Exception):
    """Why a message is set aside: one of CAUSES, which are counted, and a detail for people."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def plain(text: str) -> str:
    """Without the characters that steer a terminal, start a line or turn the direction of writing."""
    return CONTROLS.sub("\ufffd", text)


def split_topic(topic: str) -> tuple[str | None, str]:
    """The site's id, if the topic has a valid one, and the rest."""
    site_id, _, name = topic.partition("/")[2].partition("/")
    try:
        return SITE_ID.validate_python(site_id), name
    except ValidationError:
        return None, name


def parse(site_id: str, name: str, payload: bytes) -> Body:
    try:
        body: Body = _validator(name).validate_json(payload, strict=True)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        raise Refusal("malformed", f"{'.'.join(map(str, first['loc'])) or 'payload'}: {first['msg']}") from None
    if body.get("site", site_id) != site_id:
        raise Refusal("wrong_site", "its `site` is not the one in its topic")
    return body


@cache
def _validator(name: str) -> SchemaValidator:
    """pydantic's core parses and checks in one pass, some fifty times as fast as a JSON Schema library in Python."""
    return SchemaValidator(_translate(json_schema(name)))


def _translate(schema: Body, key: str = "") -> CoreSchema:
    if "const" in schema or "enum" in schema:
        return core.literal_schema(schema.get("enum") or [schema["const"]])
    kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    (kind,) = set(kinds) - {"null"}
    translated = KINDS[kind](schema, key)
    return core.nullable_schema(translated) if "null" in kinds else translated


def _object(schema: Body, _key: str) -> CoreSchema:
    """A field that an older release does not send reads as None."""
    if isinstance(schema.get("additionalProperties"), dict):
        entries = _translate(schema["additionalProperties"])
        return core.dict_schema(_string({}, "name"), entries, max_length=LONGEST_LIST, fail_fast=True)
    fields = {key: _translate(inner, key) for key, inner in schema.get("properties", {}).items()}
    for key in fields.keys() - schema.get("required", ()):
        fields[key] = core.with_default_schema(fields[key], default=None)
    return core.typed_dict_schema({key: core.typed_dict_field(field) for key, field in fields.items()})


def _string(schema: Body, key: str) -> CoreSchema:
    text = core.str_schema(pattern=schema.get("pattern"), max_length=LONGEST_NAME if key in NAMES else LONGEST_TEXT)
    return core.no_info_after_validator_function(_time if schema.get("format") == "date-time" else plain, text)


def _time(text: str) -> str:
    time = datetime.fromisoformat(text)
    if time.tzinfo is None or time.year not in YEARS:
        raise ValueError(f"it must be a time in UTC, in the years {YEARS[0]} to {YEARS[-1]}")
    return iso_utc(time)


def _bounds(schema: Body) -> dict[str, Any]:
    return {"ge": schema.get("minimum", -LARGEST_NUMBER), "le": schema.get("maximum", LARGEST_NUMBER)}


KINDS: dict[str, Callable[[Body, str], CoreSchema]] = {
    "object": _object,
    "string": _string,
    "array": lambda schema, _: core.list_schema(_translate(schema["items"]), max_length=LONGEST_LIST, fail_fast=True),
    "integer": lambda schema, _: core.int_schema(**_bounds(schema)),
    "number": lambda schema, _: core.float_schema(allow_inf_nan=False, **_bounds(schema)),
    "boolean": lambda *_: core.bool_schema(),
}
