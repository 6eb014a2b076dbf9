import gc
import os
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import settings

# Most of the suite's time is XLA compiling small kernels, and these flags nearly halve that. Later versions refuse the
# second. To test the code that users get, set XLA_FLAGS to nothing.
QUICK_COMPILATION = ["--xla_backend_optimization_level=0"]
if version("jaxlib").startswith("0.10."):
    QUICK_COMPILATION.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_COMPILATION))

# JAX keeps millions of objects alive, and at the default threshold the collector spends much of the run on them.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not ours to distribute."""
    if not os.environ.get("SFVJAX_DATA"):
        pytest.skip("SFVJAX_DATA is not set")
    return Path(os.environ["SFVJAX_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keep the command line's compilation cache out of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp().parent / "cache"))
        yield


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64():
        yield


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly as given, and return its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
