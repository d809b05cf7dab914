import atexit
from dataclasses import replace
from functools import partial, reduce

import yaml

from uqflow.core.layout import Layout
from uqflow.papers.exhibits import PAPERS
from uqflow.pipeline import selections, summaries, targets
from uqflow.pipeline.claims import scope
from uqflow.pipeline.exhibits import Publication
from uqflow.pipeline.forecast import Pending, forecast
from uqflow.pipeline.idle_settings import check_effects
from uqflow.pipeline.merging import merged, overlaid, repeated_keys
from uqflow.pipeline.records import require_records
from uqflow.pipeline.reference import recording
from uqflow.pipeline.reference.recorded_costs import RecordedCosts
from uqflow.pipeline.reference.reuse import ReusedRuns

# A method or a network may lie in the working folder. Coming last, it cannot hide a library.
sys.path.append(os.getcwd())


def shipped_config(name):
    """Read by path, so that it is found when this workflow is a module of another."""
    text = Path(workflow.source_path(f"../../config/{name}.yaml")).read_bytes()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def spec_of(function, *arguments):
    """A rule's params. `function` takes the plan, the arguments and the rule's wildcards."""
    return job(partial(function, plan, *arguments))


def files_of(function, *arguments):
    """A rule's input, found in the same way, and only if the rule is needed."""
    return lambda wildcards: or_exit(function, plan, *arguments, *wildcards)


def longest_first(share):
    """A rule's priority. `share` is how much of a run's work is still ahead when it starts."""
    return signed(
        lambda wildcards: round(
            share * recorded_costs.chain_seconds(wildcards.variant, wildcards.seed)
        )
    )


def exhibits_of_kind(kind):
    return one_of(name for name, each in plan.exhibits.items() if each.kind == kind)


def lambda_choice(experiment):
    return checkpoints.choose_lambda.get(experiment=experiment).output.choice


def warn(messages):
    sys.stderr.writelines(f"Warning: {message}\n" for message in messages)


def print_forecast(logs):
    """Snakemake has no hook for a dry run, so this runs as the process ends."""
    if workflow.dryrun and workflow.scheduler:
        jobs = workflow.dag.needrun_jobs(exclude_finished=False)
        pending = [
            Pending(
                json.loads(job.params.spec),
                os.path.relpath(job.log[0], f"{layout.root}/logs"),
                job.input,
                job.output,
                job.priority,
            )
            for job in jobs
            if "starter" in job.params.keys()
        ]
        sys.stderr.write(forecast(pending, logs, recorded_costs, workflow.cores))


if config.get("reference"):
    # A study with a snapshot of its own takes the papers' place. Its files say what is recorded.
    REFERENCE, default_config = Path(str(config["reference"])), {"experiments": {}}
    files = [
        yaml.safe_load(Path(file).read_bytes()) for file in workflow.config_settings.configfiles
    ]
    published = Publication(config=reduce(overlaid, files or [config]), is_own=True)
else:
    REFERENCE, default_config = ROOT / "results" / "reference", shipped_config("config")
    published = replace(
        PAPERS,
        config=default_config,
        claims=shipped_config("claims"),
        verdicts=Layout(str(REFERENCE)).claims,
        thorough=merged(default_config, shipped_config("thorough")),
    )
# A module's prefix would reach the rules' files, but not the paths in their specs. So the plan
# applies it to both, in Snakemake's place.
prefixed = workflow.modifier.path_modifier.replace_prefix
plan = or_exit(Plan, merged(default_config, config), None, prefixed, published)
workflow.modifier.path_modifier = PathModifier(None, None, workflow)
layout = plan.layout
plan.lambda_choice = lambda_choice
recorded_costs = RecordedCosts(plan, REFERENCE)
plan.recorded = or_exit(ReusedRuns, REFERENCE, plan, config) if plan.config.reuse else None
if workflow.is_main_process:
    for config_file in workflow.config_settings.configfiles:
        warn(repeated_keys(Path(config_file)))
    or_exit(check_effects, plan, default_config, config)
    warn(plan.recorded.warnings() if plan.recorded else [])
    or_exit(scope.check_own_claims, plan)
    or_exit(require_records, layout)
    atexit.register(print_forecast, Path(layout.root, "logs").resolve())
