import json
import os
import re
import sys
from pathlib import Path

import yaml
from snakemake.settings.types import DeploymentMethod
from snakemake.utils import update_config

ROOT = Path(str(workflow.current_basedir)).parent.parent
CHECKOUT = ROOT / "src"

# A checkout runs its own code, whichever copy of uqflow is installed.
if (CHECKOUT / "uqflow").is_dir():
    sys.path.insert(0, str(CHECKOUT))

from uqflow.errors import UqflowError
from uqflow.workflow.plan import DOWNLOADS, Plan
from uqflow.workflow.records import require_records
from uqflow.workflow.summary_plan import SummaryPlan
from uqflow.workflow.targets import TARGETS
from uqflow.workflow.variants import device_for


def default_config():
    """Read by path, so that it is found when this workflow is a module of another."""
    text = Path(workflow.source_path("../../config/config.yaml")).read_bytes()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def or_exit(function, *arguments):
    """Snakemake would bury the message under a traceback."""
    try:
        return function(*arguments)
    except UqflowError as error:
        sys.stderr.write(f"Error: {error}\n")
        sys.exit(1)


def lambda_choice(experiment):
    return checkpoints.choose_lambda.get(experiment=experiment).output.choice


settings = default_config()
update_config(settings, config)
plan = or_exit(Plan, settings)
layout = plan.layout
summaries = SummaryPlan(plan, default_config(), lambda_choice)
if workflow.is_main_process:
    or_exit(require_records, layout)

# Snakemake leaves a Path out when it compares params, so moving the checkout reruns nothing.
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = Path("python" if IN_CONDA else sys.executable)
RUN_JOB = (
    "PYTHONPATH={params.checkout:q}${{PYTHONPATH:+:$PYTHONPATH}} "
    "{params.python:q} -m uqflow.jobs {params.spec:q} {log:q} "
)


def job(make_spec):
    """A rule's params. `make_spec` takes the rule's wildcards in their order."""
    return {
        "spec": lambda wildcards: json.dumps(or_exit(make_spec, *wildcards)),
        "python": PYTHON,
        "checkout": CHECKOUT,
    }


def growing(first_request):
    """A resource that grows with each retry."""
    return lambda wildcards, attempt: first_request * attempt


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


def dataset_of_model(wildcards):
    return plan.dataset_path(plan.variants[wildcards.variant].experiment, wildcards.seed)


def variants_on(gpu, device_of):
    return one_of(
        name
        for name, variant in plan.variants.items()
        if plan.requests_gpu(device_of(variant)) == gpu
    )


def training_device(variant):
    return variant.device


def attack_device(variant):
    return device_for(plan.config, "attacks")


def targets_of_kind(kind):
    return one_of(name for name, target in TARGETS.items() if target.kind == kind)


def experiments_on(images):
    return one_of(
        name
        for name, experiment in plan.experiments.items()
        if bool(experiment.dataset.image_sets) == images
    )


wildcard_constraints:
    variant=one_of(plan.variants),
    seed=r"0|[1-9]\d*",
    attack=r"fgsm|pgd|authors\d*",
