"""The solver for constraints that join slots. Its linear algebra runs on the host, in float64."""
