"""Figures of a whole data set, with intervals that hold: rates, means, and how far the sources agree."""
