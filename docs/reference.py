"""Write api.md from the docstrings of the public names: `make docs`."""

import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from importlib import import_module
from pathlib import Path

# The public modules. Each maps to its public names, or to None if its `__all__` lists them.
PUBLIC = {
    "sfvjax": None,
    "sfvjax.method": None,
    "sfvjax.shapes": None,
    "sfvjax.grouping": None,
    "sfvjax.types": None,
    "sfvjax.evidence": None,
    "sfvjax.factors": None,
    "sfvjax.weights": None,
    "sfvjax.losses": None,
    "sfvjax.constraints": None,
    "sfvjax.decide": None,
    "sfvjax.metrics": None,
    "sfvjax.metrics.evaluation": None,
    "sfvjax.metrics.calibration": None,
    "sfvjax.metrics.slots": ["load_key", "check_overlap", "judge", "score", "score_by"],
    "sfvjax.metrics.clusters.grouping": ["grouping"],
    "sfvjax.testing": None,
    "sfvjax.notes": None,
    "sfvjax.errors": None,
    "sfvjax.io.tables": ["read_claims", "read_gold", "read_hierarchy", "read_values", "read_weights"],
    "sfvjax.io.kbp": ["read_runs", "read_gold", "read_slot_list", "slot_type"],
    "sfvjax.io.simulate": ["simulate"],
    "sfvjax.distributed": None,
}
INTRODUCTION = """# API reference

This page lists the public interface, which later releases keep working. `make docs` makes it from the docstrings, and
the tests run its examples. In them `pl` is Polars, and a name without a prefix is the one being described. A type such
as `float[claims]` is an array with that axis.
"""
# For these classes, only the members named are public.
MEMBERS = {
    "ClaimTable": ["candidates", "claim_slot", "is_list", "is_response"],
    "Fused": ["answers", "claims", "values"],
    "Gold": ["table"],
    "Options": ["claims", "frame", "is_open", "table"],
    "PooledModel": ["fitted", "sources"],
    **{name: [] for name in ("Nesting", "Pooled", "Structure", "Table", "Kbp", "Records", "Spans")},
}
# The order of these classes' fields is not public, so users give them by name.
WITHOUT_SIGNATURE = ("Claims", "Fused", "Gold", "Options", "Plan")
SECTIONS = ("Args:", "Attributes:", "Returns:", "Raises:", "Warns:")


def public_names():
    """The classes and functions of each public module."""
    names = {}
    for path, listed in PUBLIC.items():
        module = import_module(path)
        names[path] = [name for name in listed or module.__all__ if not inspect.ismodule(getattr(module, name))]
    return names


def page():
    names = public_names()
    contents = "\n".join(f"- [`{path}`](#{path.replace('.', '')})" for path in names)
    parts = [INTRODUCTION.strip(), contents]
    for path, members in names.items():
        parts.append(f"## {path}")
        for name in members:
            parts += entry(name, getattr(import_module(path), name), level=3)
    return "\n\n".join(parts) + "\n"


def entry(name, thing, level):
    """A heading with the signature, the docstring, and the same for a class's documented members."""
    arguments = "" if name in WITHOUT_SIGNATURE else signature(thing)
    parts = [f"{'#' * level} `{name}{arguments}`", *markdown(inspect.cleandoc(thing.__doc__ or ""))]
    if inspect.isclass(thing):
        for member_name, member in sorted(vars(thing).items()):
            is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
            is_public = member_name in MEMBERS[name] if name in MEMBERS else not member_name.startswith("_")
            if is_code and is_public and member.__doc__:
                parts += entry(f"{name}.{member_name}", member, level + 1)
    return parts


def signature(thing):
    """The parameters without their types, which editors show better. A protocol, enum or exception has none here."""
    is_record = inspect.isclass(thing) and (dataclasses.is_dataclass(thing) or issubclass(thing, tuple))
    if not (is_record or inspect.isfunction(thing)):
        return ""
    parameters = inspect.signature(thing).parameters.values()
    shown = [p.replace(annotation=p.empty) for p in parameters if p.name != "self" and not p.name.startswith("_")]
    shown = [p.replace(default=...) if dataclasses.is_dataclass(p.default) else p for p in shown]
    return re.sub(r"Ellipsis|<(factory|function [^,]*)>", "...", str(inspect.Signature(shown)))


def markdown(docstring):
    for paragraph in filter(None, docstring.split("\n\n")):
        heading, _, body = paragraph.partition("\n")
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif heading in SECTIONS:
            yield f"**{heading}**"
            yield bullets(textwrap.dedent(body))
        else:
            yield paragraph


def bullets(section):
    """Each `name: text` as an item of a list, at its own depth. Other lines continue the one before."""
    return re.sub(r"^( *)(?!Default:)(\w+(?:, \w+)*): ", r"\1- `\2`: ", section, flags=re.M)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
