"""Metrics for entity clustering."""
