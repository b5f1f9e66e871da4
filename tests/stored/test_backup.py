import json
import shutil
import threading

import pytest

from results.support import answer, published, query, run, states
from spanwatch import load_site
from spanwatch.pipeline import Pipeline
from stored.test_released import files_of, newer_database, site_file, window

RESULTS = "select * from verdicts join frequencies using (window_start) left join stiffness using (window_start)"


def judge(site, indices):
    with Pipeline(site) as pipeline:
        for index in indices:
            pipeline.process(window(index))


def test_a_backup_taken_while_windows_are_judged_resumes_on_a_new_computer_with_the_same_results(watching, tmp_path):
    judge(watching, [32])
    running = threading.Thread(target=judge, args=(watching, range(33, 40)))
    running.start()
    answer("backup", site_file(watching), tmp_path / "copy")
    running.join()
    (tmp_path / "new").mkdir()
    new_file = shutil.copy(tmp_path / "copy" / "site.toml", tmp_path / "new")

    answer("backup", new_file, tmp_path / "copy", "--restore")
    judge(load_site(new_file), range(33, 40))

    assert query(load_site(new_file), RESULTS) == query(watching, RESULTS)
    assert (tmp_path / "new" / "data" / "folder-ledger.db").exists()


def test_what_is_only_in_the_log_of_an_open_database_is_copied(learning, tmp_path):
    with Pipeline(learning, live=False) as pipeline:
        pipeline.process(window(35))
        files = answer("backup", site_file(learning), tmp_path / "copy")["files"]

    answer("backup", site_file(learning), tmp_path / "copy", "--restore")

    assert files == ["site.toml", "spanwatch.db", "surrogate.onnx", "unfinished-window.npz"]
    assert len(states(learning)) == 36


def test_an_upgrade_can_go_back_and_keeps_what_it_replaces(watching, tmp_path):
    before, old = files_of(watching), published_stream(watching)
    answer("backup", site_file(watching), tmp_path / "copy")
    assert files_of(watching) == before
    judge(watching, [32])

    former = answer("backup", site_file(watching), tmp_path / "copy", "--restore")["former"]

    assert query(watching, "select name from _sqlite_migrations") == [("0001_first",)]
    assert len(states(watching)) == 32 and (watching.data_dir / former / "spanwatch.db").exists()
    judge(watching, [32])
    assert published(watching)[-1]["stream"] != old


def test_what_is_done_between_a_restore_and_the_daemons_start_is_no_repeat_to_subscribers(watching, tmp_path):
    old = published_stream(watching)
    answer("backup", site_file(watching), tmp_path / "copy")
    answer("backup", site_file(watching), tmp_path / "copy", "--restore")

    answer("alerts", "mute", site_file(watching), 1)
    judge(watching, [32])

    assert published(watching, "alert")[-1]["stream"] == published(watching)[-1]["stream"] != old


def test_an_empty_folder_is_refused_before_anything_is_copied_beside_it(watching, tmp_path, monkeypatch):
    (tmp_path / "usb").mkdir()
    monkeypatch.chdir(tmp_path / "usb")

    assert "exists already" in run("backup", site_file(watching), ".").stderr


def test_a_backup_neither_lies_in_the_archive_nor_is_restored_into_itself(watching, tmp_path):
    made = run("backup", site_file(watching), tmp_path / "copy")

    assert "on the same disk" in made.stdout
    assert "within the archive" in run("backup", site_file(watching), watching.data_dir / "archive" / "copy").stderr
    assert "backup itself" in run("backup", tmp_path / "copy" / "site.toml", tmp_path / "copy", "--restore").stderr
    assert not (tmp_path / "copy" / "data").exists()


def published_stream(site):
    return json.loads(query(site, "select value from facts where name = 'stream'")[0][0])


@pytest.mark.parametrize("options", [[], ["--archive"]])
def test_samples_that_wait_or_are_kept_are_always_copied_and_the_rest_on_request(watching, tmp_path, options):
    (piece,) = watching.data_dir.glob("archive/samples/2*/*.npz")
    for folder in ("archive/samples/waiting", "archive/samples/kept/alert/20260302T023500Z", "events"):
        (watching.data_dir / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(piece, watching.data_dir / folder)
    answer("backup", site_file(watching), tmp_path / "copy", *options)
    shutil.rmtree(watching.data_dir)

    answer("backup", site_file(watching), tmp_path / "copy", "--restore")

    assert len(list(watching.data_dir.rglob(piece.name))) == 3 + len(options)


def edit_manifest(**changes):
    def spoil(copy):
        (copy / "backup.json").write_text(json.dumps(json.loads((copy / "backup.json").read_text()) | changes))

    return spoil


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda copy: (copy / "surrogate.onnx").write_bytes(b"worn"), "surrogate.onnx is missing or damaged"),
        (lambda copy: (copy / "backup.json").write_text("{"), "no sound backup.json"),
        (edit_manifest(format=2), "newer spanwatch"),
        (edit_manifest(site="weir"), "site 'weir'"),
        (edit_manifest(sha256={}), "spanwatch.db is missing or damaged"),
    ],
)
def test_a_wrong_backup_is_refused_and_nothing_changes(watching, tmp_path, spoil, complaint):
    answer("backup", site_file(watching), tmp_path / "copy")
    spoil(tmp_path / "copy")
    before = files_of(watching)

    done = run("backup", site_file(watching), tmp_path / "copy", "--restore")

    assert done.exit_code == 2 and complaint in done.stderr
    assert files_of(watching) == before


def test_a_newer_database_is_backed_up_but_not_restored(watching, tmp_path):
    newer_database(watching.data_dir)
    answer("backup", site_file(watching), tmp_path / "copy")

    assert "newer spanwatch" in run("backup", site_file(watching), tmp_path / "copy", "--restore").stderr


def test_no_backup_is_overwritten_and_none_is_restored_under_a_daemon(learning, tmp_path):
    answer("backup", site_file(learning), tmp_path / "copy")

    with Pipeline(learning, live=False):
        assert "exists already" in run("backup", site_file(learning), tmp_path / "copy").stderr
        assert "in use" in run("backup", site_file(learning), tmp_path / "copy", "--restore").stderr


def test_a_ruined_database_leaves_no_backup_and_is_cured_by_an_earlier_one(watching, tmp_path):
    answer("backup", site_file(watching), tmp_path / "backups" / "sound")
    (watching.data_dir / "spanwatch.db").write_bytes(b"ruined" * 1000)

    assert run("backup", site_file(watching), tmp_path / "backups" / "ruined").exit_code == 2
    answer("backup", site_file(watching), tmp_path / "backups" / "sound", "--restore")

    assert [path.name for path in (tmp_path / "backups").iterdir()] == ["sound"] and len(states(watching)) == 32
