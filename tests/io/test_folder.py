import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import pytest

from sfvjax.errors import SettingError
from sfvjax.io.folder import MANIFEST, check_out, staged


def write(out, fail=None, writer="run", inputs=(), **files):
    with staged(out, inputs, writer=writer, sheets=["review.csv"] if "review_csv" in files else []) as folder:
        for name, text in files.items():
            (folder / name.replace("_", ".")).write_text(text)
        if fail:
            raise fail


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != MANIFEST}


def test_a_failed_run_changes_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", KeyboardInterrupt, values_csv="new")
    assert not list(tmp_path.iterdir())
    write(tmp_path, values_csv="old")
    with pytest.raises(SettingError, match="disk is full"):
        write(tmp_path, OSError("disk is full"), values_csv="new")
    assert content(tmp_path) == {"values.csv": "old"}


def test_a_new_run_replaces_only_the_earlier_runs_files(tmp_path):
    write(tmp_path, values_csv="old", filter_tsv="old")
    write(tmp_path, writer="sweep", summary_csv="another command's")
    (tmp_path / "config.yaml").write_text("mine")
    write(tmp_path, values_csv="new")
    assert content(tmp_path) == {"values.csv": "new", "config.yaml": "mine", "summary.csv": "another command's"}


def test_an_interrupt_waits_until_all_files_have_moved(tmp_path, monkeypatch, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def move(source, target):
        os.replace(source, target)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", move)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, values_csv="new", sources_csv="new")
    assert content(tmp_path) == {"values.csv": "new", "sources.csv": "new"}


def test_a_failure_among_the_moves_restores_the_earlier_run(tmp_path, monkeypatch):
    write(tmp_path, values_csv="old", sources_csv="old")

    def move(source, target):
        if source.name == "report.html":
            raise PermissionError("in use")
        os.replace(source, target)

    monkeypatch.setattr(Path, "replace", move)
    with pytest.raises(SettingError, match="in use"):
        write(tmp_path, values_csv="new", report_html="new")
    assert content(tmp_path) == {"values.csv": "old", "sources.csv": "old"}


@pytest.mark.parametrize("exists", [False, True])
def test_concurrent_writers_leave_one_whole_run(tmp_path, monkeypatch, exists):
    out, names, writers = tmp_path / "out", ["values.csv", "sources.csv", "model.json"], 3
    if exists:
        out.mkdir()
    ready, moved = threading.Barrier(writers), []

    def slow_move(source, target):
        time.sleep(0.002)  # Gives the other writers their chance to interleave.
        moved.append(threading.get_ident())
        os.replace(source, target)

    def writer(text):
        with staged(out) as folder:
            for name in names:
                (folder / name).write_text(text)
            ready.wait()

    monkeypatch.setattr(Path, "replace", slow_move)
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(writer, "abc"))
    assert content(out) in [dict.fromkeys(names, text) for text in "abc"]
    assert len(list(groupby(moved))) == len(set(moved))
    assert list(tmp_path.iterdir()) == [out]


def test_a_killed_runs_scratch_folder_goes_and_a_live_ones_stays(tmp_path):
    code = "import sys, pathlib, sfvjax.io.folder as f\nwith f.staged(pathlib.Path('out')): print(flush=True); input()"
    (tmp_path / ".partial-mine").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as other:
        other.stdout.readline()
        live = set(tmp_path.iterdir())
        write(tmp_path / "out", values_csv="first")
        assert set(tmp_path.iterdir()) == {*live, tmp_path / "out"}
        other.kill()
    write(tmp_path / "out", values_csv="second")
    assert {path.name for path in tmp_path.iterdir()} == {"out", ".partial-mine"}


@pytest.mark.parametrize("seed", range(20))
def test_no_history_of_runs_and_edits_loses_a_users_text(tmp_path, seed):
    rng, names, mine = random.Random(seed), ["a.csv", "b.json", "review.csv", "review-2.csv"], {}
    for step in range(25):
        name, action = rng.choice(names), rng.choice(["run", "run", "run", "edit", "delete"])
        if action == "edit":
            mine[name] = f"mine {step:02}"  # As long as a run's text.
            (tmp_path / name).write_text(mine[name])
        elif action == "delete":
            (tmp_path / name).unlink(missing_ok=True)
            mine.pop(name, None)
        else:
            wanted, before = rng.sample(names[:3], rng.randint(1, 3)), content(tmp_path)
            files = {name.replace(".", "_"): f"ours {step:02}" for name in wanted}
            if mine.keys() & set(wanted) - {"review.csv"}:
                with pytest.raises(SettingError, match="would replace it"):
                    write(tmp_path, **files)
                assert content(tmp_path) == before
            else:
                write(tmp_path, **files)
                assert [text for name, text in content(tmp_path).items() if name not in mine] == [*files.values()]
        assert mine.items() <= content(tmp_path).items()


@pytest.mark.parametrize("record", [None, "{", "[]", '{"../other": {"writer": "run", "checksum": "0:00000000"}}'])
def test_a_folder_with_no_good_record_loses_nothing(tmp_path, record):
    out = tmp_path / "out"
    write(out, values_csv="old", model_json="old")
    (tmp_path / "other").touch()
    (out / MANIFEST).unlink() if record is None else (out / MANIFEST).write_text(record)
    with pytest.raises(SettingError, match=r"model\.json is not from an earlier run.*values\.csv"):
        check_out(out, ["values.csv", "model.json"])
    write(out, items_csv="new")
    assert content(out) == {"values.csv": "old", "model.json": "old", "items.csv": "new"}
    assert (tmp_path / "other").exists()


def test_an_input_is_neither_replaced_nor_removed(tmp_path):
    write(tmp_path, values_csv="old", held_csv="old")
    with pytest.raises(SettingError, match="input of this run"):
        check_out(tmp_path, ["values.csv"], [tmp_path / "values.csv"])
    write(tmp_path, inputs=[tmp_path / "held.csv"], values_csv="new")
    assert content(tmp_path) == {"values.csv": "new", "held.csv": "old"}


def test_a_link_is_the_users(tmp_path):
    write(tmp_path, values_csv="old")
    (tmp_path / "values.csv").rename(tmp_path / "kept.csv")
    for target in ("kept.csv", "nowhere"):
        (tmp_path / "values.csv").symlink_to(target)
        with pytest.raises(SettingError, match="has changed"):
            write(tmp_path, values_csv="new")
        (tmp_path / "values.csv").unlink()


def test_modes_are_kept_and_a_folder_of_parts_is_one_file(tmp_path):
    def write_parts():
        with staged(tmp_path) as folder:
            (folder / "values.parquet").mkdir()
            (folder / "values.parquet/part").write_text("new")

    def mode(path):
        return path.stat().st_mode & 0o777

    values = tmp_path / "values.parquet"
    write(tmp_path, values_parquet="old")
    values.chmod(0o640)
    write(tmp_path, values_parquet="new")
    assert mode(values) == 0o640
    write_parts()
    (values / "part").chmod(0o600)
    write_parts()
    assert (mode(values), mode(values / "part")) == (0o750, 0o600)
    (values / "mine").touch()
    with pytest.raises(SettingError, match="has changed"):
        write_parts()
    (values / "mine").unlink()
    write(tmp_path, values_parquet="new")
    assert mode(values) == 0o640
