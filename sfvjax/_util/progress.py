"""The stages of a run announce themselves here. The command line shows them on a terminal."""

import logging

STAGES = logging.getLogger("sfvjax.progress")
