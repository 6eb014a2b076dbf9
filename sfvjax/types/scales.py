"""The scale of each numeric slot type: which of its numbers are one value, and the estimate that they give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number, check_numbers
from sfvjax._util.segments import ranks, sums
from sfvjax._util.wording import quoted, setting
from sfvjax.data.claims import CORRECTOR, Claims
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.notes import Kind, add_note
from sfvjax.types.calibration import Calibration, fit_calibration
from sfvjax.types.currencies import is_currency
from sfvjax.types.measurements import TOLERANCE_IN_NOISES, Measurements, estimate_tolerance
from sfvjax.types.quantities import read_tolerance
from sfvjax.types.readings import Types, ValueType, slot_is_in, units_agree

_SLACK = 1 + 1e-9  # So that 0.4 is within 0.1 of 0.3, in spite of binary fractions.
_DECIMALS = 9  # A stored precision has so many, which keeps rounding error out of a model file.

COVERAGE = 0.9  # Of an estimate's interval.
_STANDARD_ERRORS = 1.645  # A Gaussian interval of that coverage reaches so far to each side.
_DIGITS = 12  # Further ones are rounding error.


@dataclass(frozen=True)
class Margin:
    """How far a slot's interval reaches beyond its sources' disagreement. It is negative if that is too wide.

    Attributes:
        relative: Whether the `amount` is a share of the estimate.
    """

    amount: float
    relative: bool

    def __post_init__(self) -> None:
        check_number("margin", self.amount, least=-np.inf)


@dataclass(frozen=True)
class Scale:
    """What is fitted for one slot type.

    Attributes:
        tolerance: Numbers that lie this close are one value.
        relative: Whether that is a share of the smaller number.
        precision: Each source's, where the tolerance is not 0. A typical source, and any that is not named, has 1.
        calibration: The sources' offsets and scales, if labels have shown any.
        margin: That of the intervals, if labels have shown it.
    """

    tolerance: float
    relative: bool
    precision: dict[str, float]
    calibration: Calibration | None = None
    margin: Margin | None = None

    def __post_init__(self) -> None:
        check_number("tolerance", self.tolerance)
        check_numbers("The precision", self.precision, least=10**-_DECIMALS)


def fit_scales(claims: Claims, types: Types, fitted: Mapping[str, Scale]) -> dict[str, Scale]:
    """The `fitted` scales, and one for each other numeric slot type. The claims have their readings."""
    numbers = claims.rows.filter(pl.col("number").is_not_null(), pl.col("confidence") > 0)
    numbers = numbers.filter(pl.col("source").cast(pl.String) != CORRECTOR)
    numbers = numbers.sort(*SLOT, "unit", "number", "source", "confidence")
    by_slot = numbers.partition_by("slot", as_dict=True)
    scales = dict(fitted)
    for slot in sorted(types.keys() - fitted.keys()):
        rows = by_slot.get((slot,), numbers.clear())
        if len(rows) or hasattr(types[slot], "tolerance"):
            scale = _fit_tolerance(slot, rows, types[slot], is_list=slot in claims.list_slots)
            scales[slot] = _with_precision(scale, slot, rows) if scale.tolerance else scale
    return scales


def with_calibrations(scales: Mapping[str, Scale], table: ClaimTable, truths: pl.DataFrame) -> dict[str, Scale]:
    """The scales, calibrated on the true numbers of single-valued slots, which have a `number` and a `unit`.

    A slot type whose numbers are in several units has no one offset, and is left as it is. So is one in which these
    labels show none.
    """
    rows = _weighted_rows(table, np.ones(len(table.source))).filter(~table.is_list[table.row_candidate])
    truths = truths.sort(*SLOT, "number").unique(SLOT, keep="first").select(*SLOT, truth="number", true_unit="unit")
    rows = _with_positions(rows, scales).cast({pl.Enum: pl.String}).join(truths, on=SLOT, maintain_order="left")
    rows = rows.filter(units_agree("true_unit"), ~pl.col("relative") | (pl.col("truth") * pl.col("number") > 0))
    calibrated = dict(scales)
    for (slot,), own in rows.partition_by("slot", as_dict=True).items():
        if slot in scales and own["unit"].drop_nulls().n_unique() <= 1:
            calibrated[slot] = replace(scales[slot], calibration=_calibration(own, scales) or scales[slot].calibration)
    return calibrated


def declared_tolerance(value_type: ValueType) -> tuple[float, bool] | None:
    """As `read_tolerance`, if the type has one."""
    tolerance = getattr(value_type, "tolerance", None)
    return None if tolerance is None else read_tolerance(tolerance)


def with_meanings(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> pl.DataFrame:
    """The rows with the two columns by which `tabulate` groups typed values.

    `meaning` is the same for equal readings, and for a run of numbers that are each near the next. `off_centre` is a
    number's distance from the median of its run.
    """
    keys, number = [*SLOT, "unit"], pl.col("number")
    read = rows.with_row_index().filter(pl.col("reading").is_not_null()).sort(*keys, "number", "reading")
    read = with_tolerances(read, scales)
    in_same_slot = pl.all_horizontal(pl.col(key).eq_missing(pl.col(key).shift()) for key in keys)
    is_same = (pl.col("reading") == pl.col("reading").shift()) | are_near(number, number.shift())
    read = read.with_columns(meaning=(~(in_same_slot & is_same).fill_null(False)).cum_sum().cast(pl.Int64))
    centre = number.filter(pl.col("confidence") > 0).quantile(1 / 2, "lower").over("meaning")
    read = read.select("index", "meaning", off_centre=(number - centre).abs())
    return rows.with_row_index().join(read, on="index", how="left", maintain_order="left").drop("index")


def with_tolerances(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> pl.DataFrame:
    """The rows with the `tolerance` of their slot, and whether it is `relative`."""
    slot = pl.col("slot").cast(pl.String)
    tolerance = {name: scale.tolerance for name, scale in scales.items()}
    return rows.with_columns(
        tolerance=slot.replace_strict(tolerance, default=0.0, return_dtype=pl.Float64),
        relative=slot.is_in([name for name, scale in scales.items() if scale.relative]),
    )


def are_near(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Whether two numbers lie within the tolerance of their row. With no tolerance, only their readings can tell."""
    size = pl.when("relative").then(pl.min_horizontal(a.abs(), b.abs()) * (a.sign() == b.sign())).otherwise(1)
    return (pl.col("tolerance") > 0) & ((a - b).abs() <= _SLACK * pl.col("tolerance") * size)


def estimates(table: ClaimTable, scales: Mapping[str, Scale], weight: np.ndarray, is_given: np.ndarray) -> pl.DataFrame:
    """`estimate`, `disagreement_low`, `disagreement_high` and, if any has one, `unit`, with a row for each candidate.

    The range is that of the estimate's standard error. With no tolerance, a candidate's one number is all three.
    A calibration then moves them together. It leaves alone the number that a correction gives.

    Args:
        weight: float[claims].
        is_given: bool[candidates], whether a correction gives it. Its row then comes first.
    """
    rows = table.rows.with_columns(id=table.row_candidate)
    exact = rows.unique("id", keep="first", maintain_order=True)
    result = exact.select(estimate="number", disagreement_low="number", disagreement_high="number", unit="unit")
    result = result if result["unit"].count() else result.drop("unit")

    calibrated = [slot for slot, scale in scales.items() if scale.calibration]
    rows = _with_positions(_weighted_rows(table, weight * ~is_given[table.candidate]), scales)
    rows = rows.filter((pl.col("tolerance") > 0) | slot_is_in(calibrated))
    if rows.is_empty():
        return result
    position, reach = _located(rows, scales)
    position = position + _shifts(rows, scales)
    candidates = rows.unique("id", keep="first", maintain_order=True)
    estimate, *ends = (_as_numbers(position + offset, candidates) for offset in (0, -reach, reach))
    columns = {"estimate": estimate, "disagreement_low": np.minimum(*ends), "disagreement_high": np.maximum(*ends)}
    return result.with_columns(result[name].clone().scatter(candidates["id"], each) for name, each in columns.items())


def _weighted_rows(table: ClaimTable, weight: np.ndarray) -> pl.DataFrame:
    """The rows with their candidate's `id`, and their part of their claim's `weight`, which is float[claims]."""
    row_weight = (weight * table.confidence / np.bincount(table.claim))[table.claim]
    return table.rows.with_columns(id=table.row_candidate, weight=row_weight)


def _located(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> tuple[np.ndarray, np.ndarray]:
    """float[the rows' candidates]: the position of each, and how far its range reaches to each side."""
    candidates = rows.unique("id", keep="first", maintain_order=True)
    position, reach = candidates["position"].to_numpy().copy(), np.zeros(len(candidates))
    is_measured, measured = (candidates["tolerance"] > 0).to_numpy(), rows.filter(pl.col("tolerance") > 0)
    if is_measured.any():
        numbers, precision = _measurements(measured, group="id"), _source_precisions(measured, scales)
        position[is_measured] = numbers.estimate(precision)
        reach[is_measured] = _STANDARD_ERRORS * numbers.standard_error(precision)
    return position, reach


def _shifts(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> np.ndarray:
    """float[the rows' candidates]: what the calibrations add to their positions."""
    shift, candidate, weight = np.zeros(len(rows)), ranks(rows["id"]), rows["weight"].to_numpy()
    for slot, scale in scales.items():
        if scale.calibration is not None:
            own = rows.with_row_index("row").filter(slot_is_in([slot]))
            shift[own["row"]] = scale.calibration.shifts(own["source"].cast(pl.String), own["position"].to_numpy())
    return sums(weight * shift, candidate) / sums(weight, candidate)


def _calibration(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> Calibration | None:
    """From the rows of one slot type, which have their positions and their slot's `truth`."""
    weight = pl.col("weight")
    rows = rows.with_columns(
        candidate=pl.col("id").rle_id(),
        share=weight / weight.sum().over("id"),
        support=weight.sum().over("id") / weight.sum().over("entity"),
    )
    true_position = pl.when("relative").then(pl.col("truth").abs().log()).otherwise("truth")
    candidates = rows.unique("id", keep="first", maintain_order=True).select(
        error=true_position - _located(rows, scales)[0], weight="support", number=pl.col("entity").rle_id()
    )
    return fit_calibration(rows, candidates)


def _with_positions(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> pl.DataFrame:
    """The rows that have a number and a positive `weight`, each with its `position` and the `noise` of that.

    The position is the number, or where the tolerance is relative, the logarithm of its size. A 0 is then exact.
    """
    number, tolerance = pl.col("number"), pl.col("tolerance")
    rows = with_tolerances(rows, scales).with_columns(
        position=pl.when("relative").then(number.abs().log()).otherwise(number),
        noise=pl.when("relative").then(tolerance.log1p()).otherwise(tolerance) / TOLERANCE_IN_NOISES,
    )
    return rows.filter(pl.col("position").is_finite(), pl.col("weight") > 0)


def _measurements(rows: pl.DataFrame, group: str) -> Measurements:
    """The measurements in rows that have positions. `group` names one of their columns."""
    return Measurements(
        rows["position"].to_numpy(), rows["weight"].to_numpy(), ranks(rows[group]), rows["noise"].to_numpy()
    )


def _fit_tolerance(slot: str, rows: pl.DataFrame, value_type: ValueType, is_list: bool) -> Scale:
    """The numbers of a list are different things, and money is counted, so the scatter of neither is noise."""
    if declared := declared_tolerance(value_type):
        return Scale(*declared, precision={})
    if is_list or getattr(value_type, "is_exact", False) or any(map(is_currency, rows["unit"].drop_nulls().unique())):
        return Scale(0.0, False, precision={})
    rows = rows.unique(["entity", "unit", "source", "number"], maintain_order=True)
    quantity = rows.select(pl.struct("entity", "unit").rle_id()).to_series().to_numpy().astype(np.intp)
    scale = Scale(*estimate_tolerance(rows["number"].to_numpy(), quantity), precision={})
    if scale.tolerance:
        size = f"{100 * scale.tolerance:.3g}%" if scale.relative else f"{scale.tolerance:.3g}"
        add_note(
            f"Took the numbers of {quoted(slot)} for noisy measurements, so those within {size} of each other are one "
            f"value. If they are exact figures, give their type in {setting('data.types')} a tolerance of 0.",
            Kind.ASSUMED,
        )
    return scale


def _with_precision(scale: Scale, slot: str, rows: pl.DataFrame) -> Scale:
    rows = _with_positions(with_meanings(rows, {slot: scale}).with_columns(weight="confidence"), {slot: scale})
    if rows.is_empty():
        return scale
    numbers = _measurements(rows, group="meaning")
    sources = rows["source"].cast(pl.String)
    precision = numbers.fit_precision(ranks(sources)).round(_DECIMALS)
    return replace(scale, precision=dict(zip(sources.unique().sort(), precision.tolist(), strict=True)))


def _as_numbers(position: np.ndarray, candidates: pl.DataFrame) -> np.ndarray:
    """The inverse of the positions that `_with_positions` gives."""
    given = pl.lit(pl.Series(position))
    number = pl.when("relative").then(pl.col("number").sign() * given.exp()).otherwise(given)
    return candidates.select(number.round_sig_figs(_DIGITS)).to_series().to_numpy()


def _source_precisions(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> np.ndarray:
    """float[rows]: the precision of each row's source in its slot type, or 1 if none was fitted."""
    known = [(slot, *entry) for slot, scale in scales.items() for entry in scale.precision.items()]
    known_frame = pl.DataFrame(known, {"slot": pl.String, "source": pl.String, "precision": pl.Float64}, orient="row")
    keys = rows.select("slot", "source").cast(pl.String)
    found = keys.join(known_frame, on=["slot", "source"], how="left", maintain_order="left")
    return found["precision"].fill_null(1.0).to_numpy()
