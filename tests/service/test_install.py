"""deploy/install.sh under a prefix. Its wheels only point at this environment; `make check-install` uses real ones."""

import os
import runpy
import site
import subprocess
import sys
import zipfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from service.harness import CHECKOUT, SPANWATCH, START, drop_recording, plain_site, query, states, status_of, wait_for
from spanwatch import load_site

SYSTEMCTL = CHECKOUT / "tests/service/systemctl.py"
SOUND = "from spanwatch.cli import main"
MIGRATES_AND_DIES = """
import sqlite3, sys, time
from pathlib import Path
from spanwatch.cli import main
if sys.argv[1] == "run":
    with sqlite3.connect(Path(sys.argv[2]).parent / "data/spanwatch.db") as db:
        db.execute("delete from windows")
        db.execute("insert into _sqlite_migrations (migration_set, name) values ('spanwatch', '9999_future')")
    sys.exit(1)
"""
QUICK_VENV = """
import subprocess, sys
from pathlib import Path
subprocess.run([sys.executable, "-I", "-m", "venv", "--without-pip", sys.argv[1]], check=True)
pip = Path(sys.argv[1], "bin/pip")
pip.write_text(f'#!/bin/sh\\nexec "{sys.executable}" -m pip --python "{sys.argv[1]}" "$@"')
pip.chmod(0o755)
"""


def wheels(folder, code):
    folder.mkdir()
    files = {
        "entry.py": code,
        "here.pth": f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n",
        "METADATA": f"Metadata-Version: 2.1\nName: spanwatch\nVersion: {folder.name}\nProvides-Extra: probes\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nspanwatch = entry:main\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"spanwatch-{folder.name}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(
                name if name.endswith((".py", ".pth")) else f"spanwatch-{folder.name}.dist-info/{name}", text
            )
    return folder


@pytest.fixture
def root(tmp_path, monkeypatch):
    """As 0.1.0's script left it, with the program in a plain folder."""
    root = tmp_path / "root"
    for name, content in {"ROOT": root, "SYSTEMCTL": SYSTEMCTL, "PYTHON": sys.executable}.items():
        monkeypatch.setenv(name, str(content))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # for the stand-in's own Python
    for folder in ("opt/spanwatch/bin", "etc/systemd/system"):
        (root / folder).mkdir(parents=True)
    (root / "opt/spanwatch/bin/spanwatch").symlink_to(SPANWATCH)
    (root / "etc/systemd/system/spanwatch.service").write_text(
        "ExecStart=/opt/spanwatch/bin/spanwatch run /etc/spanwatch/site.toml\n"
    )
    yield root
    subprocess.run([SYSTEMCTL, "stop", "spanwatch.service"], check=True)


def install(root, *arguments, **environment):
    command = [CHECKOUT / "deploy/install.sh", "--root", root, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_a_bad_upgrade_goes_back_with_the_database_a_good_one_stays_and_removal_keeps_the_data(tmp_path, root):
    folder, unit = plain_site(root / "etc/spanwatch").parent, root / "etc/systemd/system/spanwatch.service"
    drop_recording(folder, START, 300)
    subprocess.run([SYSTEMCTL, "start", "spanwatch.service"], check=True)
    wait_for(lambda: states(folder) and status_of(folder).daemon == "running")
    results, old_unit = query(folder, "select * from frequencies"), unit.read_text()
    (quick := tmp_path / "quick").mkdir()  # unpacking pip takes seconds, and once is proof enough
    (quick / "venv.py").write_text(QUICK_VENV)

    bad = install(root, wheels(tmp_path / "8", MIGRATES_AND_DIES), "--prove", "0.3", PYTHONPATH=str(quick))

    assert (bad.returncode, "Going back" in bad.stderr) == (1, True), bad.stderr
    assert list(folder.glob("data/before-restore-*/spanwatch.db"))
    assert (query(folder, "select * from frequencies"), unit.read_text()) == (results, old_unit)
    drop_recording(folder, START + timedelta(minutes=5), 300)
    wait_for(lambda: states(folder) == ["learning"] * 2)
    subprocess.run([SYSTEMCTL, "stop", "spanwatch.service"], check=True)

    good = install(root, wheels(tmp_path / "9", SOUND))

    assert (good.returncode, "Installed spanwatch 9 " in good.stdout) == (0, True), good.stderr
    assert len(list(root.glob("var/backups/spanwatch/*/spanwatch/spanwatch.db"))) == 2
    assert install(root, "--site", "east").returncode == 0
    east = load_site(root / "etc/spanwatch/east/site.toml")
    assert (east.site.id, east.data_dir, east.acquisition.driver) == (
        "east",
        root / "var/lib/spanwatch-sites/east",
        None,
    )

    assert install(root, "--remove").returncode == 0
    assert [*root.glob("opt/*"), *root.glob("etc/systemd/system/*"), *root.glob("usr/local/bin/*")] == []
    assert states(folder) == ["learning"] * 2


def test_a_misspelt_extra_or_a_damaged_wheel_is_refused_and_nothing_is_installed(tmp_path):
    source, root = wheels(tmp_path / "9", SOUND), tmp_path / "root"

    misspelt = install(root, source, "--extras", "probe")
    next(source.iterdir()).write_bytes(b"PK")
    damaged = install(root, source)

    assert (misspelt.returncode, "no extra 'probe'. Choose among probes" in misspelt.stderr) == (2, True)
    assert (damaged.returncode, "is damaged" in damaged.stderr) == (2, True)
    assert list(root.glob("opt/*/*")) == []


@pytest.fixture
def installer(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "deploy/installer")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return runpy.run_path(str(CHECKOUT / "deploy/installer/__main__.py"))


def test_the_daemons_user_may_open_serial_lines_outside_the_unit_too(installer, monkeypatch):
    commands, add_user = [], installer["add_user"]
    monkeypatch.setitem(add_user.__globals__, "call", lambda *words: commands.append(words))

    add_user(installer["Machine"](Path("/"), None))

    assert commands[-1] == ("usermod", "--append", "--groups", "dialout", "spanwatch")


@pytest.mark.parametrize(("kind", "bars"), [("probe", False), ("certificate", False), ("analysis", True)])
def test_a_fault_that_only_the_new_release_can_see_bars_no_upgrade(tmp_path, installer, monkeypatch, kind, bars):
    upgrade = installer["Upgrade"](installer["Machine"](tmp_path, None), tmp_path, 1)
    monkeypatch.setattr(upgrade, "_status", lambda site: {"problems": [{"kind": kind, "message": "It is wrong."}]})

    assert bool(upgrade._complaints(SimpleNamespace(before={"problems": [], "health": {"driver": "folder"}}))) == bars
