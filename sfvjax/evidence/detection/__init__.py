"""Pooled evidence for rival slots, whose sources detect values and label them, as taggers do with spans."""
