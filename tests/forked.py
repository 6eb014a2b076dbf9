"""Run `python -m MODULE` in a fork of a process that has imported the dependencies, which saves seconds each time."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

# None of these starts a thread when it is imported, so a fork is safe.
_PRELOADED = ["jax", "jax.numpy", "scipy.sparse", "scipy.special", "scipy.cluster.hierarchy", "hydra", "jinja2"]
_NEED_A_NEW_INTERPRETER = ("sweep=parallel", "engine=dask")  # They start processes of their own.


def can_fork(arguments):
    return sys.platform == "linux" and not set(arguments).intersection(_NEED_A_NEW_INTERPRETER)


def run_module(module, arguments, cwd):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("out", "err")]
        process = context.Process(target=_main, args=(module, arguments, os.path.abspath(cwd), streams))
        process.start()
        process.join()
        printed = [stream.read_text(encoding="utf-8") for stream in streams]
    return subprocess.CompletedProcess([module, *arguments], process.exitcode, *printed)


def _main(module, arguments, cwd, streams):
    for number, stream in enumerate(streams, start=1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), number)
    os.chdir(cwd)
    sys.path.insert(0, cwd)
    sys.argv[1:] = arguments
    # JAX is imported already, so it would miss the settings that the command puts in the environment.
    sys.modules["jax"].config.update("jax_compilation_cache_dir", os.path.join(os.environ["XDG_CACHE_HOME"], "forked"))
    sys.modules["jax"].config.update("jax_persistent_cache_min_compile_time_secs", 0)
    runpy.run_module(module, run_name="__main__", alter_sys=True)
