import os
import signal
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


def test_a_users_files_are_never_replaced(tmp_path):
    write(tmp_path, claims_parquet="mine")
    with pytest.raises(SettingError, match="not from an earlier run"):
        check_out(tmp_path)
    write(tmp_path, claims_parquet="", values_parquet="", model_json="")
    check_out(tmp_path)
    with pytest.raises(SettingError, match="input of this run"):
        check_out(tmp_path, [tmp_path / "claims.parquet"])
