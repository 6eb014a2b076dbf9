"""Equations among numeric fields: their grammar, and the search for the claimed values that satisfy them."""
