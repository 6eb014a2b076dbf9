"""TAC KBP slot filling: runs, keys and slot lists in; a merged run and verdicts out."""

from sfvjax.io.kbp.keys import read_gold
from sfvjax.io.kbp.runs import read_runs
from sfvjax.io.kbp.slots import read_slot_list, slot_type

__all__ = ["read_gold", "read_runs", "read_slot_list", "slot_type"]
