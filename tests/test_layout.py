"""The package's structure: imports run one way, private names stay private, and no stage asks for a part's class."""

import ast
import subprocess
import sys

import pytest
from support import ROOT

import sfvjax
from sfvjax._util import catalogue
from sfvjax._util.catalogue import PARTS

# A stage may import only those before it.
STAGES = [
    *("notes", "errors", "_util", "losses", "solver", "data", "io", "grouping", "weights", "factors", "evidence"),
    *(
        "types",
        "constraints",
        "decide",
        "method",
        "fusion",
        "metrics",
        "estimation",
        "shapes",
        "report",
        "pipeline",
        "analysis",
        "testing",
    ),
    *("distributed", "cli", "run", "score", "explain"),
]
PACKAGE = ROOT / "sfvjax"
MODULES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(PACKAGE.rglob("*.py*"))
    if path.suffix in (".py", ".pyi") and path.relative_to(PACKAGE).with_suffix("").parts != ("__init__",)
}


def imports(tree):
    """Each imported name, as the parts of its full path."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def stage(path):
    return path.with_suffix("").parts[0]


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in ("_util", "_replace", "_target_")


def test_imports_run_one_way():
    backwards = [
        (str(path), ".".join(name))
        for path, tree in MODULES.items()
        for name in imports(tree)
        if name[0] == "sfvjax" and STAGES.index(name[1]) > STAGES.index(stage(path))
    ]
    assert backwards == []


def test_only_the_command_line_knows_hydra():
    users = {
        stage(path) for path, tree in MODULES.items() for name in imports(tree) if name[0] in ("hydra", "omegaconf")
    }
    assert users == {"cli", "run", "score"}


def test_no_module_uses_anothers_private_names():
    found = []
    for path, tree in MODULES.items():
        found += [(str(path), name) for name in imports(tree) if any(map(is_private, name))]
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and is_private(node.attr) and ast.unparse(node.value) != "self":
                found.append((str(path), ast.unparse(node)))
    assert found == []


def test_no_module_asks_whether_a_part_is_a_built_in_one():
    built_in = {target.__name__ for group in PARTS for target in catalogue.targets(group).values()}
    found = []
    for path, tree in MODULES.items():
        for node in ast.walk(tree):
            text = ast.unparse(node) if isinstance(node, ast.Call | ast.Compare) else ""
            names = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)} if text else set()
            if text.startswith(("isinstance(", "type(")) and names & built_in and stage(path) != "testing":
                found.append((str(path), text))
    assert found == []


@pytest.mark.parametrize(
    ("use", "absent"),
    [
        ("sfvjax.__version__", "numpy polars jax"),
        ("sfvjax.solve([0.5], [0], [0], constraints=[sfvjax.constraints.Linear([[1]], 1)])", "polars yaml msgspec"),
        ("sfvjax.score_clusters([1, 1], [1, 2]), sfvjax.score_slots, sfvjax.metrics.evaluation", "jax hydra"),
        ("from sfvjax.io.simulate import simulate; sfvjax.aggregate(simulate(9)[0], preset='auto').values", "jax"),
    ],
)
def test_imports_are_lazy(use, absent):
    code = f"import sys, sfvjax; {use}; assert not (found := sys.modules.keys() & {absent.split()}), found"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_name_in_a_stub_can_be_imported():
    for package in (sfvjax, sfvjax.constraints, sfvjax.metrics):
        assert all(getattr(package, name) is not None for name in package.__all__)
        assert dir(package) == package.__all__
