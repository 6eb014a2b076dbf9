"""`report.html`: one small page about a result, which needs nothing outside itself."""

from sfvjax.report.page import render

__all__ = ["render"]
