"""Each page's examples, in their order, as a reader would type them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
import tomlkit
from click.testing import CliRunner

import spanwatch
from manual.reader import DOCS, furnish
from spanwatch.cli import main
from spanwatch.fleet.settings import Hub, load_hub

BLOCK = re.compile(r"^```(sh|console|python|toml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))] if BLOCK.search(page.read_text())]
# These change the machine, need other machines or never end. Their own tests run them; here their words are checked.
ONLY_READ = re.compile(
    r"^(sudo|make|pip|\.|journalctl|systemctl|mosquitto|sqlite3|dask|deploy/)|--scheduler|/media/"
    r"|^spanwatch (demo|dashboard|fleet)"
)
SHELL_SYNTAX = re.compile(r"[|<>*$]")


def run(words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, f"spanwatch {shlex.join(words)}\n{result.output}"


def check_words(words):
    """The command exists, and takes these options and this many arguments."""
    command, context = main, click.Context(main)
    while isinstance(command, click.Group):
        command, words = command.get_command(context, words[0]), words[1:]
    given, left_over, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert left_over == []
    assert [p.name for p in command.params if p.required and p.value_is_missing(given.get(p.name, ()))] == []


def type_line(line):
    words = shlex.split(line, comments=True)
    if not words:
        return
    if ONLY_READ.search(line):
        names = [Path(word).name for word in words]
        if "sudo" in names and "spanwatch" in names[3:4]:  # as another user
            words, names = words[3:], names[3:]
        if names[0] == "spanwatch":
            check_words(words[1:])
    elif words[0] == "cd":
        os.chdir(words[1])
    elif words[0] == "spanwatch" and not SHELL_SYNTAX.search(" ".join(words)):
        run(words[1:])
    else:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(["bash", "-o", "pipefail", "-c", line], env=os.environ | {"PATH": path}, check=True)


def load_toml(text):
    """A block that names its file is saved. Any other is a part of a site file, or of a hub's."""
    tables, named = tomllib.loads(text), re.match(r"# (\S+\.toml)\n", text)
    path, is_hub = Path(named[1] if named else "example.toml"), "hub" in tables or "sites" in tables
    if not (named or is_hub or "site" in tables):
        text = tomlkit.dumps(laid_over(tomllib.loads(Path("site.toml").read_text()), tables))
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    (load_hub if is_hub or (named and set(tables) <= set(Hub.model_fields)) else spanwatch.load_site)(path)


def laid_over(site, tables):
    if ("channels" in tables and "bridge" not in tables) or "parameters" in tables.get("model", {}):  # so no girder
        del site["bridge"], site["simulation"], site["acquisition"]
    return site | {name: site.get(name, {}) | new if isinstance(new, dict) else new for name, new in tables.items()}


@pytest.fixture(scope="session")
def furnished(tmp_path_factory):
    furnish(folder := tmp_path_factory.mktemp("reader"), run)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, furnished, tmp_path, monkeypatch):
    shutil.copytree(furnished, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "toml":
            load_toml(text)
        else:
            lines = (
                re.findall(r"^\$ (.*)", text, re.M) if language == "console" else text.replace("\\\n", "").splitlines()
            )
            for line in lines:
                for part in line.split(" && "):
                    type_line(part)
