from sfvjax import constraints as constraints
from sfvjax import decide as decide
from sfvjax import errors as errors
from sfvjax import evidence as evidence
from sfvjax import grouping as grouping
from sfvjax import losses as losses
from sfvjax import method as method
from sfvjax import metrics as metrics
from sfvjax import notes as notes
from sfvjax import testing as testing
from sfvjax import types as types
from sfvjax import weights as weights
from sfvjax.metrics.clusters.api import compare_clusters as compare_clusters
from sfvjax.metrics.clusters.api import score_clusters as score_clusters
from sfvjax.metrics.slots.api import score_slots as score_slots
from sfvjax.pipeline.aggregation import aggregate as aggregate
from sfvjax.pipeline.cross_validation import cross_validate as cross_validate
from sfvjax.pipeline.model import FittedModel as FittedModel
from sfvjax.pipeline.model import load_model as load_model
from sfvjax.pipeline.records import aggregate_records as aggregate_records
from sfvjax.pipeline.result import Result as Result
from sfvjax.pipeline.source_value import best_subsets as best_subsets
from sfvjax.pipeline.source_value import source_value as source_value
from sfvjax.records.translation import read_records as read_records
from sfvjax.solver.api import Solution as Solution
from sfvjax.solver.api import solve as solve

__version__: str
