"""The docs against the product's own tables of commands, settings, drivers and topics."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click
import pytest
from pydantic import BaseModel

import spanwatch
from spanwatch.cli import main
from spanwatch.messages import TOPICS, json_schema
from spanwatch.service.sources import SOURCES
from spanwatch.settings.service import AcquisitionSettings
from spanwatch.settings.site import DeckSettings, Site

CHECKOUT = Path(__file__).parents[2]
PAGES = {path: path.read_text(encoding="utf-8") for path in sorted((CHECKOUT / "docs").glob("*.md"))}
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def page(name):
    return PAGES[CHECKOUT / "docs" / name]


def code_in(text):
    """Only code counts as a mention, since `start` and `run` are also words of prose."""
    return "\n".join(FENCED.findall(text) + re.findall(r"`([^`]+)`", FENCED.sub("", text)))


def mentions(code, name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)


def pages_on(name):
    return "\n".join(code for code in map(code_in, PAGES.values()) if mentions(code, name))


def commands(group=main, words=()) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield " ".join([*words, name]), command
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))


def tables_in(annotation) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from tables_in(argument)


def keys(table) -> Iterator[str]:
    for name, field in table.model_fields.items():
        yield name
        for inner in tables_in(field.annotation):
            yield from keys(inner)


def anchors(path):
    headings = re.findall(r"^#+ (.+)$", FENCED.sub("", path.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_and_option_has_help():
    found = dict(commands())
    options = [(name, p) for name, command in found.items() for p in command.params if isinstance(p, click.Option)]

    assert {"run", "alerts ack", "model build"} <= set(found)
    assert [name for name, command in found.items() if not command.help] == []
    assert [f"{name} {option.opts[0]}" for name, option in options if not option.help] == []


def test_every_command_is_documented_and_its_options_on_a_page_that_names_it():
    missing = []
    for name, command in commands():
        options = [max(p.opts, key=len) for p in command.params if isinstance(p, click.Option)]
        missing += [f"{name} {word}" for word in [name, *options] if not mentions(pages_on(name), word)]

    assert missing == []


@pytest.mark.parametrize("table", Site.model_fields)
def test_every_key_is_on_a_page_to_which_the_site_files_page_sends_the_reader(table):
    (row,) = re.findall(rf"^\| \[`\[+{table}\]+`\].*", page("site-file.md"), re.MULTILINE)
    code = "\n".join(code_in(page(name or "site-file.md")) for name in re.findall(r"\]\(([^#)]*)", row))
    names = {key for inner in tables_in(Site.model_fields[table].annotation) for key in keys(inner)}
    if table == "decks":  # the keys of its own tables are the site's
        names = set(DeckSettings.model_fields)

    assert names
    assert sorted(name for name in names if not mentions(code, name)) == []


def test_every_driver_has_a_page():
    allowed, _ = get_args(AcquisitionSettings.model_fields["driver"].annotation)

    assert set(get_args(allowed)) == set(SOURCES)
    assert [name for name in SOURCES if f"[`{name}`](" not in page("daemon.md")] == []


@pytest.mark.parametrize("topic", TOPICS)
def test_every_topic_has_a_section_that_shows_its_fields(topic):
    _, heading, rest = page("mqtt.md").partition(f"\n## `{topic}`\n")
    section, schema = code_in(rest.partition("\n## ")[0]), json_schema(topic)
    fields = {field for form in schema.get("oneOf", [schema]) for field in form["properties"]}

    assert heading
    assert sorted(field for field in fields if not mentions(section, field)) == []


def test_every_public_name_is_documented():
    assert [name for name in spanwatch.__all__ if not pages_on(f"spanwatch.{name}")] == []


def test_the_examples_of_the_site_files_page_load(tmp_path):
    decks = []
    for example in re.findall(r"```toml\n(.*?)```", page("site-file.md"), re.DOTALL):
        (tmp_path / "site.toml").write_text(example, encoding="utf-8")
        decks.append([deck.id for deck in spanwatch.load_site(tmp_path / "site.toml").all_decks])

    assert decks == [["main"], ["river", "approach"]]


def test_the_readme_lists_every_page():
    manual = (CHECKOUT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]

    assert [path.name for path in PAGES if f"(docs/{path.name})" not in manual] == []


def test_every_command_and_public_function_has_been_timed():
    names = [name for name, command in commands() if not isinstance(command, click.Group)]
    names += [name for name in spanwatch.__all__ if name != "InputError"]

    assert [name for name in names if not re.search(rf"^\| `{name}\b", page("performance.md"), re.MULTILINE)] == []


@pytest.mark.parametrize("path", [CHECKOUT / "README.md", *PAGES], ids=lambda path: path.name)
def test_no_relative_link_is_dead(path):
    dead = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCED.sub("", path.read_text(encoding="utf-8"))):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            dead.append(link)

    assert dead == []
