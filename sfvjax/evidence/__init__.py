"""Evidence: how claims become the terms of the objective. `docs/evidence.md` describes the models."""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(__name__, {"sfvjax.evidence.pooled.model": ["ByClaim", "Learned", "Pooled"]})
