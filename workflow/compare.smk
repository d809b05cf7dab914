# Rank methods on a user's table. `uqflow compare` writes the config and runs this.


include: "rules/imports.smk"


from uqflow.comparison import folder
from uqflow.comparison.plan import ComparisonPlan
from uqflow.pipeline.results_plan import ResultsPlan
from uqflow.predictor import winner

plan = or_exit(Plan, config, folder.LAYOUT)
layout = plan.layout
results = ResultsPlan(plan)
comparison = ComparisonPlan(plan, results)


include: "rules/common.smk"


rule all:
    default_target: True
    input:
        layout.metrics,
        layout.report,
        winner.MODELS,


include: "rules/data.smk"
include: "rules/models.smk"
include: "rules/evaluation.smk"
include: "rules/records.smk"
include: "rules/comparison.smk"
