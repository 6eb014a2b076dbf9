"""Grouping of claims into candidates."""
