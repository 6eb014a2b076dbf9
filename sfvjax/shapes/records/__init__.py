"""Translate nested records to claims, and the accepted values back to records."""
