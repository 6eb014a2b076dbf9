"""Fit a method, and apply the model."""
