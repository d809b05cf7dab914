import gc
import inspect
import json
import os
import re
import shlex
import sys
from pathlib import Path

from snakemake.path_modifier import PathModifier
from snakemake.settings.types import DeploymentMethod

# Nearly all that planning allocates stays alive, so the default thresholds only search it in vain.
gc.freeze()
gc.set_threshold(200_000)

ROOT = Path(str(workflow.current_basedir)).parent.parent
CHECKOUT = ROOT / "src"

# A checkout runs its own code, whichever copy of uqflow is installed.
if (CHECKOUT / "uqflow").is_dir():
    sys.path.insert(0, str(CHECKOUT))

from uqflow.data.settings import Stored, Synthetic
from uqflow.core.errors import UqflowError
from uqflow.pipeline import forks, launch, ledger
from uqflow.pipeline.plan import Plan
from uqflow.data.image_sets.sources import SOURCES
from uqflow.pipeline.records import claim_results


def or_exit(function, *arguments):
    """Snakemake would bury the message under a traceback."""
    try:
        return function(*arguments)
    except UqflowError as error:
        sys.stderr.write(f"Error: {error}\n")
        sys.exit(1)


or_exit(launch.require_unix)
if workflow.is_main_process:
    or_exit(ledger.keep)


envvars:
    ledger.VARIABLE,
