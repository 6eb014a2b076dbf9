"""Scores for slots, probabilities and clusters. Nothing here imports JAX."""
