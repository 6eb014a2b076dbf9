import os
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
from sfvjax.io.folder import check_out, staged


def write(out, fail=None, **files):
    with staged(out) as folder:
        for name, text in files.items():
            (folder / name.replace("_", ".")).write_text(text)
        if fail:
            raise fail


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_failed_run_changes_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", KeyboardInterrupt, values_csv="new")
    assert not list(tmp_path.iterdir())
    write(tmp_path, values_csv="old")
    with pytest.raises(SettingError, match="disk is full"):
        write(tmp_path, OSError("disk is full"), values_csv="new")
    assert content(tmp_path) == {"values.csv": "old"}


def test_a_new_run_replaces_only_the_earlier_runs_files(tmp_path):
    write(tmp_path, values_csv="old", filter_tsv="old", notes_txt="mine")
    write(tmp_path, values_csv="new")
    assert content(tmp_path) == {"values.csv": "new", "notes.txt": "mine"}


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


def test_a_users_files_are_never_replaced(tmp_path):
    write(tmp_path, claims_parquet="mine")
    with pytest.raises(SettingError, match="not from an earlier run"):
        check_out(tmp_path)
    write(tmp_path, claims_parquet="", values_parquet="", model_json="")
    check_out(tmp_path)
    with pytest.raises(SettingError, match="input of this run"):
        check_out(tmp_path, [tmp_path / "claims.parquet"])
