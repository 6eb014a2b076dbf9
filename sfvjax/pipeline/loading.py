"""Load a job into this process: encode its data and labels, read typed values, and group the claims."""

from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.columns import categories
from sfvjax._util.parts import name_of
from sfvjax._util.threads import require_threads
from sfvjax._util.wording import STAGES, setting
from sfvjax.data.claims import Claims, Gold, Origin
from sfvjax.data.layout import CLAIM_COLUMNS, ColumnNames, column_mapping
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Evidence, SupervisedEvidence
from sfvjax.fusion.corrections import Corrections, with_correction_rows
from sfvjax.fusion.dataset import InMemory, Training
from sfvjax.fusion.fit import needs_held_out
from sfvjax.fusion.typed import typed, with_free_text
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import encoded, tabulate
from sfvjax.io import kbp, tables
from sfvjax.io.kbp.layouts import holds_kbp
from sfvjax.io.paths import files_in
from sfvjax.io.tables.claims import check_slots_exist
from sfvjax.io.tables.context import read_context
from sfvjax.io.tables.gold import read_corrections
from sfvjax.method import Method
from sfvjax.notes import Kind, add_note
from sfvjax.pipeline.run import Job, Labels, Loaded, MethodChoice, prepare
from sfvjax.shapes.protocol import SearchingShape, Shape
from sfvjax.types.closed_sets import find_closed_sets
from sfvjax.types.equivalence import Equivalence, claimed_spellings, with_true_spellings
from sfvjax.types.readings import parse_values


def load(job: Job) -> Loaded[InMemory]:
    STAGES.info("Reading the claims")
    labels, method = job.labels, job.method
    inputs = with_context(_encode_inputs(job), labels)
    gold = None
    if labels.train_gold is not None:
        gold = encode_labels(labels.train_gold, inputs[-1].shape, inputs[-1].origin, labels.gold_columns)
    corrections = (
        None if labels.corrections is None else _corrections(labels.corrections, inputs[0], labels.gold_columns)
    )
    for note in (note for read in (*inputs, gold, corrections) if read is not None for note in read.notes):
        add_note(note, note.kind)
    if not method.shape:  # A model's own typed slots need not occur.
        _check_typed_slots(method, inputs)
    shape, origin = (corrections and corrections.shape) or inputs[0].shape, inputs[0].origin
    files = job.files | files_in(job.data, labels.train_claims, labels.train_gold, labels.corrections, labels.context)
    files |= {file for claims in inputs for file, _ in claims.origin.tables if file}

    STAGES.info("Grouping %s claims", f"{len(inputs[0].rows):,}")
    method, datasets = _grouped(replace(shape.settle(method), list_slots=inputs[0].list_slots), inputs, corrections)
    del inputs  # The tables have their own copies of the rows.
    training = None if gold is None else _training(gold, datasets[-1], datasets[0], method)
    return Loaded(replace(job, shape=shape, method=method, files=files), datasets[0], origin, training)


def encode_once(data: Any, shape: Any, choice: MethodChoice) -> Claims:
    """The claims of the data, for several runs. Each of those takes their `shape` as its own."""
    require_threads()
    if isinstance(shape, SearchingShape):
        raise SettingError(f"{name_of(shape)} has a search of its own, and no claims to fit several times.")
    (claims,) = _encode_inputs(prepare(data, shape, choice, Labels()))
    return claims


def encode_labels(labels: Any, shape: Shape, origin: Origin, columns: ColumnNames | None) -> Gold:
    """Labels in the claims' own shape, a KBP key or a gold table."""
    if isinstance(labels, Gold):
        return labels
    if (gold := shape.encode_gold(labels, columns)) is not None:
        return gold
    if holds_kbp(labels):
        return kbp.read_gold(labels, origin.layout.encoding)
    return tables.read_gold(labels, columns, origin)


def _encode_inputs(job: Job) -> list[Claims]:
    """The claims to fuse, and then any others to train on. Each has its `shape`."""
    given = [job.data] if job.labels.train_claims is None else [job.data, job.labels.train_claims]
    inputs = [_encoded(data, job) for data in given]
    if not any(isinstance(data, Claims) for data in given):
        job.shape.check_inputs(inputs)
    return inputs


def _encoded(data: Any, job: Job) -> Claims:
    shape, model = job.shape, job.method if job.method.shape else None
    is_own = isinstance(data, Claims) and isinstance(data.shape, type(shape))
    claims = encoded(data if is_own else shape.encode(data))
    shape = claims.shape or shape
    if model and isinstance(data, Claims) and shape.with_model(model).settings() != shape.settings():
        raise SettingError(
            "These claims were read with other settings than the model's. Give the sources themselves, together with "
            "the model, to `aggregate_records` or `aggregate_spans`."
        )
    has_looked = "empty" in claims.rows.columns  # Sources that say when they find nothing may all have found nothing.
    if claims.rows.is_empty() and not has_looked and (model is None or isinstance(model.evidence, Evidence)):
        raise InputError("Every value in the data is empty, so there are no claims. Add some.")
    list_slots = claims.list_slots | (job.method.list_slots or frozenset())
    return replace(claims, list_slots=list_slots, origin=_whole_origin(claims, shape), shape=shape)


def _whole_origin(claims: Claims, shape: Any) -> Origin:
    """The origin, with all that reading the claims' gold and corrections depends on."""
    origin = claims.origin
    layout = replace(origin.layout, encoding=origin.layout.encoding or getattr(shape, "encoding", None))
    sources = frozenset(categories(claims.rows["source"]).to_list())
    return replace(origin, layout=layout, sources=sources, structure=claims.structure)


def _corrections(given: Any, claims: Claims, columns: ColumnNames | None) -> Gold:
    """Corrections come in tables, whatever the shape of the claims."""
    corrections = read_corrections(given, columns, claims)
    refuted = claims.shape.normalise_corrections(Gold(corrections.refuted, corrections.covered.clear())).rows
    return replace(claims.shape.normalise_corrections(corrections), refuted=refuted)


def _check_typed_slots(method: Method, inputs: list[Claims]) -> None:
    claimed = [categories(claims.rows["slot"]) for claims in inputs]
    unclaimed = pl.Series([name for claims in inputs for name in claims.unclaimed_slots], dtype=pl.String)
    check_slots_exist("data.types", frozenset(method.types), pl.concat([*claimed, unclaimed]))


def with_context(inputs: list[Claims], labels: Labels) -> list[Claims]:
    if labels.context is None:
        return inputs
    origin = inputs[0].origin
    names = origin.layout.columns
    taken = [*names.values(), *column_mapping(labels.gold_columns, CLAIM_COLUMNS, several="value").values()]
    context = read_context(labels.context, names.get("entity", origin.entity_column), taken, origin.layout.encoding)
    inputs = [replace(claims, structure=replace(claims.structure, context=context)) for claims in inputs]
    entities = categories(inputs[0].rows["entity"])
    if not pl.concat([entities, inputs[0].structure.sampling_unit(entities)]).is_in(context["entity"].implode()).any():
        add_note("The context has none of the claims' entities. Spell them as the claims do.", Kind.NO_MATCH)
    return inputs


def _grouped(method: Method, inputs: list[Claims], corrections: Gold | None) -> tuple[Method, list[InMemory]]:
    """The method with its types settled, and a table of each of the claims. The first has the corrections."""
    method = replace(method, types={**inputs[-1].types, **inputs[0].types, **method.types})
    method = with_free_text(method, inputs[0])
    if corrections is None or all(
        own.is_empty() for own in (corrections.covered, corrections.rows, corrections.refuted)
    ):
        method, inputs = typed(method, inputs)
        return method, [InMemory(tabulate(each, method.grouping)) for each in inputs]
    method, inputs = typed(method, [with_correction_rows(inputs[0], corrections), *inputs[1:]])
    target, *others = (tabulate(each, method.grouping) for each in inputs)
    corrected = InMemory(target, Corrections(target, corrections.covered, corrections.refuted))
    return method, [corrected, *map(InMemory, others)]


def _training(gold: Gold, claims: InMemory, target: InMemory, method: Method) -> Training:
    if needs_held_out(method.decision):
        gold.require_sample("A promised precision")
    list_slots = method.list_slots or frozenset()
    equivalence = Equivalence(method.grouping, list_slots, method.types, method.scales, method.styles)
    taught = _as_claimed(gold, claims.table, replace(equivalence, lenient=True))
    right_replies = _as_claimed(gold, claims.table, equivalence).rows if method.styles else None
    numbers = parse_values(gold.rows, method.types).drop_nulls("number") if method.types else None
    training = Training(claims, taught, target, as_read=gold, numbers=numbers, right_replies=right_replies)
    if training.is_empty:
        raise InputError(
            f"{setting('train.gold')} covers none of the claimed slots. Check that its entities and slots are "
            f"spelt as in the claims, or name the claims that it belongs to with {setting('train.path')}."
        )
    if target.corrections is not None and claims is not target:
        text = f"The corrections are kept, but only the claims in {setting('train.path')} teach the model."
        add_note(text, Kind.SET_ASIDE)
    if not isinstance(method.evidence, SupervisedEvidence):
        return training
    return replace(training, closed_sets=find_closed_sets(claims.table, gold, equivalence))


def _as_claimed(gold: Gold, table: ClaimTable, equivalence: Equivalence) -> Gold:
    """The gold with every claimed spelling of its values. A key that cites provenance has judged each for itself."""
    claimed = claimed_spellings(table)
    if "provenance" in gold.rows.columns:
        equivalence, claimed = replace(equivalence, grouping=Exact()), claimed.drop("id")
    return with_true_spellings(gold, claimed, equivalence)
