"""Run the stages on a Dask cluster, a partition of the entities at a time."""

from importlib.util import find_spec

from sfvjax.errors import SettingError

if find_spec("distributed") is None:
    raise SettingError("Dask is not installed. Install the extra with: pip install 'sfvjax[dask]'.")

from sfvjax.distributed.engine import Dask

__all__ = ["Dask"]
