"""TAC KBP slot filling: runs, keys and slot lists in; a merged run and verdicts out."""

from sfvjax.io.kbp.inventory import slot_type
from sfvjax.io.kbp.keys import read_gold
from sfvjax.io.kbp.lines import is_kbp
from sfvjax.io.kbp.queries import read_slot_list
from sfvjax.io.kbp.runs import read_runs
from sfvjax.io.kbp.write import write_ensemble, write_filter

__all__ = [
    "is_kbp",
    "read_gold",
    "read_runs",
    "read_slot_list",
    "slot_type",
    "write_ensemble",
    "write_filter",
]
