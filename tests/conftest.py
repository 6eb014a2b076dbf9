import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not ours to distribute."""
    if not os.environ.get("SFVJAX_DATA"):
        pytest.skip("SFVJAX_DATA is not set")
    return Path(os.environ["SFVJAX_DATA"]).resolve()
