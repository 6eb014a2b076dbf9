"""Evidence: how claims become the terms of the objective. `docs/evidence.md` describes the models."""

from sfvjax.lazy import exports

__all__, __getattr__, __dir__ = exports(__name__, {"sfvjax.evidence.kinds": ["ByClaim", "Learned", "Pooled"]})
