"""Slot scores."""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "sfvjax.metrics.slots.api": [
            "Key",
            "check_overlap",
            "judge",
            "load_key",
            "score",
            "score_by",
            "score_slots",
            "evaluate",
        ]
    },
)
