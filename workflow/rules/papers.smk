from copy import deepcopy
from functools import partial

import yaml
from snakemake.utils import update_config

from uqflow.papers.exhibits import EXHIBITS
from uqflow.papers.plan import PaperPlan
from uqflow.pipeline.records import require_records
from uqflow.papers.reference.plan import ReferencePlan
from uqflow.papers.reference.shelf import ReuseShelf

REFERENCE = ROOT / "results" / "reference"


def shipped_config(name):
    """Read by path, so that it is found when this workflow is a module of another."""
    text = Path(workflow.source_path(f"../../config/{name}.yaml")).read_bytes()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def exhibits_of_kind(kind):
    return one_of(name for name, each in EXHIBITS.items() if each.kind == kind)


def lambda_choice(experiment):
    return checkpoints.choose_lambda.get(experiment=experiment).output.choice


default_config = shipped_config("config")
settings = deepcopy(default_config)
update_config(settings, config)
plan = or_exit(Plan, settings)
layout = plan.layout
shelf = or_exit(ReuseShelf, REFERENCE) if plan.config.reuse else None
results = PaperPlan(plan, default_config, lambda_choice, shelf)
paper_claims = shipped_config("claims")
thorough = deepcopy(default_config)
update_config(thorough, shipped_config("thorough"))
reference_plan = ReferencePlan(results, paper_claims, thorough)
if workflow.is_main_process:
    or_exit(require_records, layout)
