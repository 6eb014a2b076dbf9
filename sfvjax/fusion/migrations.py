"""From the content of each earlier version of `model.json` to that of the next. The numbers here must never change."""

import math
from typing import Any

import msgspec

from sfvjax._util.parts import name_of
from sfvjax.factors import BUILT_IN
from sfvjax.factors.parameters import at_centres


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Pooled evidence had no priors. They act only in fitting, so any will do."""
    if "fitted" not in content["evidence"]:
        return content
    return {**content, "evidence": {**content["evidence"], "priors": {}}}


def _from_version_2(content: dict[str, Any]) -> dict[str, Any]:
    """There were no typed values and no records."""
    if "panel" in (fitted := content["evidence"].get("fitted") or {}):
        fitted["panel"]["records"] = None
    return {**content, "types": {}, "scales": {}}


def _from_version_3(content: dict[str, Any]) -> dict[str, Any]:
    """Thresholds had no spread, and pooled evidence did not count its answers or serve as a prior."""
    if "fitted" in content["evidence"]:
        content["evidence"]["refit"] = False
    if "panel" in (fitted := content["evidence"].get("fitted") or {}):
        fitted["answers"] = None
    return {**content, "decision": {**content["decision"], "spread": 0.0}}


def _from_version_4(content: dict[str, Any]) -> dict[str, Any]:
    """No setting of the reader was kept, and a table was stored as its path, which a part still takes.

    A source's samples counted as one answer, a disputed slot had no threshold of its own, and dates had no language.
    """
    if "panel" in (fitted := content["evidence"].get("fitted") or {}):
        fitted["panel"]["confidences"]["draw_correlation"] = 1.0
    for value_type in content["types"].values():
        if value_type["type"] == "Date":
            value_type["language"] = None
    content["decision"] |= {"disputed": None, "quorum": 0}
    content["reading"] = {"no_answer": [], "percentiles": {}}
    return content


def _from_version_5(content: dict[str, Any]) -> dict[str, Any]:
    """The settings of all the shapes were stored together, with no type. A shape takes those that it knows."""
    return {**content, "shape": {"type": "table", **content["reading"]}}


def _from_version_6(content: dict[str, Any]) -> dict[str, Any]:
    """Spans nested only if that was set, and each source's labels were judged from the data at hand.

    Every list in a record was a set, the best source's lead also held for a field that it left empty, and such a field
    had no threshold of its own.
    """
    shape = content["shape"]
    if effects := (content["evidence"].get("fitted") or {}).get("panel", {}).get("records"):
        effects["empty_leader"] = effects["leader"]
    if shape["type"] == "records":
        shape = {**shape, "lists": dict.fromkeys(content["list_slots"], "set")}
    if shape["type"] == "spans" or any(part["type"] == "NoOverlap" for part in content["constraints"]):
        shape = {"nested": False, **shape, "confirmations": None}
    return {**content, "shape": shape, "decision": {**content["decision"], "abstained": None}}


def _from_version_7(content: dict[str, Any]) -> dict[str, Any]:
    """The recalibration was the only factor, and numbers had no calibration.

    The built-in factors follow it at the centres of their priors, where they add nothing until a refit trains them.
    """
    evidence = content["evidence"]
    if "fitted" not in evidence:
        return content
    fitted = evidence["fitted"] or {}
    if "panel" in fitted:
        recalibration, traits = fitted.pop("recalibration"), fitted["traits"]
        traits |= {"consensus": traits["consensus"] ** 4, "shared_errors": math.log(traits["shared_errors"] / 0.1)}
        fitted["panel"]["consistency_weight"] = None
        _add_scoring(fitted, fitted["panel"], recalibration)
    if "pool" in fitted:
        slope, shift = (fitted["recalibration"].pop(name) for name in ("slope", "shift"))
        zeros = ["sharpness_by_density", "sharpness_by_options", "vote", "hard_by_density", "hard_by_shared_errors"]
        untempered = {"sharpness": 40, "saturation": 40, "hard": -40, "stated": -40, "hard_by_majority": 0}
        _add_scoring(fitted, fitted["pool"], dict.fromkeys(zeros, 0) | untempered | {"power": slope})
        fitted["scoring"]["parameters"]["Votes"]["claimed"]["centre"] = shift
        fitted["assumptions"]["full_recall"] = 0.5
    if evidence["type"] == "Pooled":
        evidence |= {"shrinkage": 1.0, "through_projection": True}
    evidence["factors"] = [{"type": name_of(factor), **vars(factor)} for factor in BUILT_IN]
    return content


def _add_scoring(fitted: dict[str, Any], panel: dict[str, Any], coefficients: dict[str, float]) -> None:
    parameters = msgspec.to_builtins(at_centres(BUILT_IN))
    parameters["Recalibration"] = {
        name: {"centre": value, "names": {}, "cells": [], "values": []}
        for name, value in ({"order": 0.5, "power": 1.0} | coefficients).items()
    }
    fitted["scoring"] = {"parameters": parameters, "closed_sets": {}, "citations": {}}
    panel["confidences"]["unseen_curve"] = [[0.0, 1.0], [-1.0, 0.0]]


def _from_version_8(content: dict[str, Any]) -> dict[str, Any]:
    """There was no type of free text."""
    if content["grouping"]["type"] == "Spellings":
        content["grouping"]["text"] = False
    return {**content, "styles": {}}


def _from_version_9(content: dict[str, Any]) -> dict[str, Any]:
    """No interval was calibrated on labels, and no source was judged uninformative."""
    if "panel" in (fitted := content["evidence"].get("fitted") or {}):
        fitted["uninformative"] = None
    return {**content, "precision_intervals": {}}


def _from_version_10(content: dict[str, Any]) -> dict[str, Any]:
    """A slot with few replies was scored like any other."""
    if "panel" in (fitted := content["evidence"].get("fitted") or {}):
        fitted["lone"] = None
    return content


MIGRATIONS = (
    _from_version_1,
    _from_version_2,
    _from_version_3,
    _from_version_4,
    _from_version_5,
    _from_version_6,
    _from_version_7,
    _from_version_8,
    _from_version_9,
    _from_version_10,
)
