"""Package exports that type checkers see, and that are imported on first use.

This follows SPEC 1 of Scientific Python without its `lazy_loader` package, so that `sfvjax.solve` imports on a
machine that has only JAX, NumPy and SciPy.
"""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def exports(package: str, init_file: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__all__`, `__getattr__` and `__dir__`, for the names that its `__init__.pyi` imports."""
    stub = ast.parse(Path(init_file).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [statement for statement in stub.body if isinstance(statement, ast.ImportFrom)]
    home = {alias.name: str(statement.module) for statement in imports for alias in statement.names}
    names = sorted(home)

    def load(name: str) -> Any:
        if name not in home:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if home[name] == package:
            return import_module(f"{package}.{name}")
        return getattr(import_module(home[name]), name)

    return names, load, lambda: names
