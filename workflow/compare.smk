# Rank methods on a user's table. `uqflow compare` writes the config and runs this.


include: "rules/imports.smk"


from uqflow.comparison import folder
from uqflow.comparison.plan import ComparisonPlan
from uqflow.predictor.saved import recommended

experiment = {key: value for key, value in config.items() if key != "contest"}
plan = or_exit(Plan, experiment, folder.LAYOUT)
layout = plan.layout
comparison = ComparisonPlan(experiment, config["contest"])


include: "rules/common.smk"


rule all:
    default_target: True
    input:
        layout.metrics,
        layout.report,


include: "rules/data.smk"
include: "rules/comparison.smk"
