"""The package's own exceptions. Each message names the cause and the remedy."""


class SfvjaxError(Exception):
    """Base of every error that sfvjax raises on purpose."""


class InputError(SfvjaxError, ValueError):
    """A file, table or array cannot be read as what it should be."""


class SettingError(SfvjaxError, ValueError):
    """An option has a bad value, or two options do not go together."""


class ConvergenceError(SfvjaxError):
    """The solver stopped before it reached its tolerance."""


class SfvjaxWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""
