"""The functions that run every stage."""
