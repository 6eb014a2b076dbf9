"""Encode nested records as claims, and decode the accepted values into records."""
