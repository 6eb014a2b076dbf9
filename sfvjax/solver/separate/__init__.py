"""The solver for slots that no constraint joins."""
