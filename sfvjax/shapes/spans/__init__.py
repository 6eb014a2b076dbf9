"""Spans and tags into claims, and back."""
