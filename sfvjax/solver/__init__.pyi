from sfvjax.solver.api import solve as solve
