"""The forms that data comes in and goes back to.

Give one to `aggregate` as its `shape`, as an object or by its name: "table", "kbp", "records", "spans" or "clusters".
"""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(__name__, __file__)
