"""Readers of entity clusterings, a module for each format."""
