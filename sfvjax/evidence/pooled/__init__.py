"""The pooled evidence model."""
