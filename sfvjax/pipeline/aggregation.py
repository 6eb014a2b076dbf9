"""`aggregate`: claims in, probabilities and decisions out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax import method as methods
from sfvjax._util import catalogue
from sfvjax._util.columns import categories
from sfvjax._util.fork import require_threads
from sfvjax._util.parts import name_of
from sfvjax._util.progress import STAGES
from sfvjax._util.wording import setting
from sfvjax.constraints import Constraint
from sfvjax.data.claims import Claims, Gold, ListSlots, Origin
from sfvjax.data.layout import ColumnNames, TableLayout
from sfvjax.data.table import ClaimTable
from sfvjax.decide import Decision
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Evidence, EvidenceModel, RefittableEvidence
from sfvjax.fusion import model_file
from sfvjax.fusion.corrections import with_correction_rows
from sfvjax.fusion.dataset import InMemory, Training
from sfvjax.fusion.fit import fit_undecided, with_decision
from sfvjax.fusion.held_out import HeldOut, needs_held_out
from sfvjax.fusion.inference import Inference
from sfvjax.grouping import Exact, Grouping
from sfvjax.grouping.tabulate import encoded, tabulate
from sfvjax.io.inputs import read_corrections, read_gold, read_together
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import TableLike
from sfvjax.io.tables.claims import check_slots_exist, slot_names
from sfvjax.io.text import recording_reads, using_encoding
from sfvjax.losses import Loss
from sfvjax.method import Method
from sfvjax.notes import Kind, Note, add_note, collecting_notes
from sfvjax.pipeline.model import FittedModel
from sfvjax.pipeline.result import Result
from sfvjax.report.hints import hints, unseen_sources
from sfvjax.types import ValueType
from sfvjax.types.equivalence import Equivalence, claimed_spellings
from sfvjax.types.gold import with_true_spellings
from sfvjax.types.readings import with_readings
from sfvjax.types.scales import fit_scales, with_meanings
from sfvjax.weights import Fixed, Weighting


def aggregate(
    claims: TableLike | Claims,
    *,
    preset: str | None = None,
    grouping: Grouping | str | None = None,
    evidence: Evidence | EvidenceModel | str | None = None,
    loss: Loss | str | None = None,
    weights: Weighting | Fixed | Mapping[str, float] | str | None = None,
    constraints: Sequence[Constraint | str | Sequence[Constraint]] | None = None,
    decision: Decision | str | None = None,
    list_slots: Sequence[str] = (),
    types: Mapping[str, ValueType | str] | None = None,
    scores: str = "probability",
    columns: ColumnNames | None = None,
    wide: bool = False,
    sources: Sequence[str] | None = None,
    header: bool | None = None,
    no_answer: Sequence[Any] = (),
    encoding: str | None = None,
    gold_columns: ColumnNames | None = None,
    train_gold: TableLike | Gold | None = None,
    train_claims: TableLike | Claims | None = None,
    corrections: TableLike | None = None,
    model: PathLike | Method | None = None,
    prior: PathLike | Method | None = None,
) -> Result:
    """Fuse the claims into coherent probabilities, and decide which values to accept.

    Each part may be an object, or the name that it has on the command line.

    Args:
        claims: A file, a folder, a glob or a list of them, with claim tables or KBP runs; or a pandas,
            Polars or Arrow table, a list of dicts, or with `wide` a matrix.
        preset: "auto", "paper" or "learned": the method that supplies each part that is not given. Default: "auto", or
            "paper" if `loss` or `weights` is given.
        grouping: See `sfvjax.grouping`.
        evidence: See `sfvjax.evidence`.
        loss: See `sfvjax.losses`.
        weights: See `sfvjax.weights`; or a weight for each source's name.
        constraints: See `sfvjax.constraints`. An empty list gives plain averaging.
        decision: See `sfvjax.decide`.
        list_slots: The names of the list-valued slots in a table. A model remembers its own.
        types: A value type for each typed slot: see `sfvjax.types`. A model remembers its own.
        scores: "rank" replaces the scores of a source that strays outside [0, 1] by their percentiles. A model
            remembers its own.
        columns: The table's names for our columns, as in `{"source": "model"}`. A name may be a dotted path into
            nested fields, and `value` may be a list with a column for each slot.
        wide: The table has a column of values for each source.
        sources: The columns of a wide table that are sources. Default: all but `entity` and `slot`.
        header: Whether a wide file with no `entity` column begins with names. Default: judge by its first row.
        no_answer: Values that are no claim, such as -1. A model remembers its own.
        encoding: That of the files that are not Unicode. By default it is detected.
        gold_columns: The names in any gold and in `corrections`, where they differ from those in the claims.
        train_gold: Labels to fit on: a gold table, a KBP key or a filled-in `Result.audit`.
        train_claims: The claims that `train_gold` belongs to. Default: `claims`.
        corrections: Answers to keep whatever the sources say: a table like gold, or a filled-in `Result.review`.
        model: A saved `model.json`, or an earlier result's `model`. It takes the preset's place.
        prior: Likewise, but its evidence is fitted again, starting from what it knows of the sources.

    >>> import polars as pl
    >>> claims = pl.DataFrame({"source": ["a", "b", "c"], "entity": "Ada", "value": ["London", "LONDON", "Paris"]})
    >>> aggregate(claims).values.select("value", "supporters", "accepted").rows()
    [('LONDON', 2, True), ('Paris', 1, False)]
    """
    require_threads()
    _check_training(train_gold, train_claims, model, prior, decision)
    parts = {
        "grouping": grouping,
        "evidence": evidence,
        "weights": weights,
        "loss": loss,
        "constraints": constraints,
        "decision": decision,
        "types": types,
    }
    method, model_files = choose_method(preset, model if prior is None else prior, parts)
    layout = TableLayout.of(columns, wide, sources, header, no_answer, encoding)

    with recording_reads() as files_read, collecting_notes() as notes, using_encoding(encoding):
        method = methods.with_tables(method)
        if prior is not None:
            method = _starting_from(method, keeps_thresholds=decision is None)
        STAGES.info("Reading the claims")
        lists = ListSlots(named=slot_names(list_slots), remembered=method.list_slots)
        inputs = [claims] if train_claims is None else [claims, train_claims]
        read = list(map(encoded, read_together(inputs, lists, scores, layout, method.reading, model is not None)))
        origins = [each.origin for each in read]
        gold = None if train_gold is None else read_gold(train_gold, gold_columns, origins[-1])
        corrected = None if corrections is None else read_corrections(corrections, gold_columns, read[0])
        notes += [note for each in (*read, gold, corrected) if each is not None for note in each.notes]
        method = replace(method, list_slots=read[0].list_slots, reading=origins[0].reading)
        files_read |= {file for origin in origins for file, _ in origin.tables if file}
        if model is None and prior is None:
            _check_typed_slots(method, read)

        STAGES.info("Grouping %s claims", f"{len(read[0].rows):,}")
        method, datasets = _grouped(method, read, corrected)
        del read  # The tables have their own copies of the rows.
        target = datasets[0]
        training = None if gold is None else _training(gold, datasets[-1], target, method)

        STAGES.info("Weighing the evidence and solving")
        fitted, held_out = _fitted(method, target, training, origins[-1])
        inference = target.apply(fitted).inference
        notes += () if model is None else unseen_sources(fitted, target.table.sources)
    all_notes = partial(_with_hints, notes, fitted, inference)  # Most requests never read them.
    files = frozenset(files_read | model_files)
    return Result(fitted, all_notes, inference.beliefs.table, inference, files, origins[0], held_out, gold_columns)


def _with_hints(notes: Sequence[Note], model: Method, inference: Inference) -> tuple[Note, ...]:
    beliefs, corrections = inference.beliefs, inference.corrections
    return *notes, *(corrections.notes() if corrections else ()), *hints(beliefs.table, beliefs.x, typed=model.types)


def _check_training(gold: Any, claims: Any, model: Any, prior: Any, decision: Any) -> None:
    labels = setting("train.gold")
    if claims is not None and gold is None:
        raise SettingError(f"{setting('train.path')} names claims to fit on, but they have no labels. Add {labels}.")
    if model is not None and prior is not None:
        raise SettingError("A model is applied as it is, and a prior is fitted again. Give either model or prior.")
    if model is not None and gold is not None and decision is None:
        raise SettingError(
            f"A model is applied instead of fitting. Give either model or {labels}. To fit it again on the labels, "
            f"give it as {setting('prior')}; to fit only its thresholds, add a {setting('decision')}."
        )


def _starting_from(model: Method, keeps_thresholds: bool) -> Method:
    """The method that fits the model's evidence again."""
    if not isinstance(model.evidence, RefittableEvidence):
        raise SettingError(
            f"{name_of(model.evidence)} evidence has no estimates to start from, so it cannot be a {setting('prior')}. "
            f"Give a model that was fitted with {setting('preset', 'auto')}, or fit on all the claims."
        )
    if keeps_thresholds:
        add_note(
            f"The thresholds are still the prior's, and no precision is promised for them. To choose them again, give "
            f"a {setting('decision')}.",
            Kind.ASSUMED,
        )
    return methods.with_parts(model, {"evidence": model.evidence.as_prior()})


def _grouped(method: Method, inputs: list[Claims], corrections: Gold | None) -> tuple[Method, list[InMemory]]:
    """The method with its types and scales, and a table of each of the claims. The first has the corrections."""
    if corrections is None or corrections.covered.is_empty():
        method, inputs = _typed(method, inputs)
        return method, [InMemory(tabulate(each, method.grouping)) for each in inputs]
    method, inputs = _typed(method, [with_correction_rows(inputs[0], corrections), *inputs[1:]])
    target, *others = (tabulate(each, method.grouping) for each in inputs)
    return method, [InMemory(target, corrections.covered), *map(InMemory, others)]


def _training(gold: Gold, claims: InMemory, target: InMemory, method: Method) -> Training:
    if needs_held_out(method.decision):
        gold.require_sample("A promised precision")
    training = Training(claims, _as_claimed(gold, claims.table, method), target)
    if training.is_empty:
        raise InputError(
            f"{setting('train.gold')} covers none of the claimed slots. Check that its entities and slots are "
            f"spelt as in the claims, or name the claims that it belongs to with {setting('train.path')}."
        )
    if target.corrections is not None and claims is not target:
        text = f"The corrections are kept, but only the claims in {setting('train.path')} teach the model."
        add_note(text, Kind.SET_ASIDE)
    return training


def _as_claimed(gold: Gold, table: ClaimTable, method: Method) -> Gold:
    """The gold with every claimed spelling of its values. A KBP key has judged each spelling for itself."""
    equivalence = Equivalence(method.grouping, method.list_slots or frozenset(), method.types, method.scales)
    claimed = claimed_spellings(table)
    if "provenance" in gold.rows.columns:
        equivalence, claimed = replace(equivalence, grouping=Exact()), claimed.drop("id")
    return with_true_spellings(gold, claimed, equivalence)


def _fitted(
    method: Method, target: InMemory, training: Training | None, origin: Origin
) -> tuple[FittedModel, HeldOut | None]:
    model = fit_undecided(method, target, training)
    held_out = None if training is None else HeldOut(method, model, training, origin)
    tested = held_out.candidates if held_out and needs_held_out(method.decision) else None
    return FittedModel(**methods.parts_of(with_decision(model, method.decision, target, training, tested))), held_out


def _check_typed_slots(method: Method, inputs: Sequence[Claims]) -> None:
    slots = [categories(claims.rows["slot"]) for claims in inputs]
    slots += [pl.Series(list(each.origin.translation.slots)) for each in inputs if each.origin.translation]
    check_slots_exist("data.types", frozenset(method.types), pl.concat(slots))


def _typed(method: Method, inputs: list[Claims]) -> tuple[Method, list[Claims]]:
    """The method with its scales fitted on the first of the claims, and all the claims ready to group."""
    types = {**inputs[-1].types, **inputs[0].types, **method.types}
    if not types:
        return method, inputs
    inputs = [with_readings(claims, types) for claims in inputs]
    scales = fit_scales(inputs[0], types, method.scales)
    inputs = [replace(claims, rows=with_meanings(claims.rows, scales)) for claims in inputs]
    return replace(method, types=types, scales=scales), inputs


def has_model(options: Mapping[str, Any]) -> bool:
    """Whether these options of `aggregate` give a model, to apply or to fit again."""
    return options.get("model") is not None or options.get("prior") is not None


def preset_of_shape(preset: str | None, options: Mapping[str, Any]) -> str | None:
    """Records and spans are fused by "auto" whichever parts are given, unless a preset or a model is."""
    return "auto" if preset is None and not has_model(options) else preset


def check_no_table_settings(settings: Mapping[str, Any], names: Sequence[str], shape: str) -> None:
    """Refuse those of these settings that are given, since data of another shape would ignore them."""
    for name in names:
        given = settings.get(name)
        if any(given.values()) if isinstance(given, Mapping) else given:
            raise SettingError(f"{setting('data.' + name)} describes a table of claims, and not {shape}. Leave it out.")


def choose_method(
    preset: str | None, model: PathLike | Method | None, parts: Mapping[str, Any]
) -> tuple[Method, set[Path]]:
    """The model's method, or else the preset's, with the parts that are not None in place of its own.

    Returns:
        The method, and the model's file if the results must not replace it. They may if it is used unchanged, since it
        is then written back whole.
    """
    given = methods.resolved(parts)
    if model is None:
        base = methods.preset(catalogue.default_preset(given) if preset is None else preset)
        return methods.with_parts(base, given), set()
    with recording_reads() as files_read:
        method = model_file.load(model, given)
    evidence = name_of(model_file.stored_form(method.evidence))
    if preset is not None and evidence != name_of(methods.preset(preset).evidence):
        raise SettingError(
            f"The model takes the preset's place, and was not fitted with {setting('preset', preset)}. "
            "Leave out one of the two."
        )
    return method, files_read if given else set()
