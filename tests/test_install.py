"""The package works away from the checkout, however it was installed. Nothing is downloaded."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, command

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_in_any_folder(tmp_path, route):
    source, site, elsewhere = tmp_path / "source", tmp_path / "site", tmp_path / "elsewhere"
    for name in ("sfvjax", "conf"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path, source], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Test"]):
            subprocess.run([*git, *step], check=True)
        requirement = f"git+{source.as_uri()}"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, requirement], check=True)
    shutil.rmtree(source)
    elsewhere.mkdir()

    env = os.environ | {"PYTHONPATH": str(site)}
    done = command("run", "loss=log", "data.entities=10", "out=out", cwd=elsewhere, env=env)
    assert done.returncode == 0, done.stderr
    assert (elsewhere / "out/values.csv").exists()
    assert str(site / "sfvjax/conf") in command("run", "--info", "searchpath", cwd=elsewhere, env=env).stdout
