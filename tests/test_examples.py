"""The examples in the docstrings run, and every public function has one."""

import doctest
import inspect
import pkgutil
import runpy
from importlib import import_module

import pytest
from support import ROOT

REFERENCE = runpy.run_path(ROOT / "docs/reference.py")
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "sfvjax").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(import_module(module))
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_every_public_function_has_an_example():
    public = [f"{module}.{name}" for module, names in REFERENCE["public_names"]().items() for name in names]
    functions = [name for name in public if inspect.isfunction(pkgutil.resolve_name(name))]
    assert len(functions) > 30
    assert [name for name in functions if ">>> " not in pkgutil.resolve_name(name).__doc__] == []


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == REFERENCE["page"](), "Run `make docs`."
