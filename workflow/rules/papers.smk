import atexit
from functools import partial

import yaml

from uqflow.papers.exhibits import EXHIBITS
from uqflow.papers.plan import PaperPlan
from uqflow.pipeline.reference.recorded_costs import RecordedCosts
from uqflow.papers.study_plan import StudyPlan
from uqflow.pipeline.forecast import Pending, forecast
from uqflow.pipeline.overrides import check_effects, merged, repeated_keys
from uqflow.pipeline.records import require_records
from uqflow.papers.recording import ReferencePlan
from uqflow.pipeline.reference.reuse import ReuseShelf

REFERENCE = ROOT / "results" / "reference"

# A method or a network may lie in the working folder. Coming last, it cannot hide a library.
sys.path.append(os.getcwd())


def shipped_config(name):
    """Read by path, so that it is found when this workflow is a module of another."""
    text = Path(workflow.source_path(f"../../config/{name}.yaml")).read_bytes()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def exhibits_of_kind(kind):
    return one_of(name for name, each in results.catalog.items() if each.kind == kind)


def lambda_choice(experiment):
    return checkpoints.choose_lambda.get(experiment=experiment).output.choice


def warn(messages):
    sys.stderr.writelines(f"Warning: {message}\n" for message in messages)


def print_forecast(logs):
    """Snakemake has no hook for a dry run, so this runs as the process ends."""
    if workflow.dryrun and workflow.scheduler:
        jobs = workflow.dag.needrun_jobs(exclude_finished=False)
        pending = [
            Pending(json.loads(job.params.spec), os.path.relpath(job.log[0], f"{layout.root}/logs"))
            for job in jobs
            if "starter" in job.params.keys()
        ]
        sys.stderr.write(forecast(pending, logs, RecordedCosts(plan, REFERENCE)))


default_config = shipped_config("config")
# A module's prefix would reach the rules' files, but not the paths in their specs. So the plan
# applies it to both, in Snakemake's place.
plan = or_exit(
    Plan, merged(default_config, config), None, workflow.modifier.path_modifier.replace_prefix
)
workflow.modifier.path_modifier = PathModifier(None, None, workflow)
layout = plan.layout
shelf = or_exit(ReuseShelf, REFERENCE, plan) if plan.config.reuse else None
results = PaperPlan(plan, default_config, lambda_choice, shelf)
studies = StudyPlan(results)
paper_claims = shipped_config("claims")
thorough = merged(default_config, shipped_config("thorough"))
reference_plan = ReferencePlan(results, paper_claims, thorough)
if workflow.is_main_process:
    for config_file in workflow.config_settings.configfiles:
        warn(repeated_keys(Path(config_file)))
    warn(or_exit(check_effects, plan, default_config, config))
    warn(shelf.warnings() if shelf else [])
    or_exit(require_records, layout)
    atexit.register(print_forecast, Path(layout.root, "logs").resolve())
