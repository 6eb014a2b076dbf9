from sfvjax.solver.api import solve as solve
from sfvjax.solver.layer import project as project
from sfvjax.solver.solution import Solution as Solution
