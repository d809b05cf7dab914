use rule collect_metrics as collect_study_metrics with:
    input:
        scores=files_of(targets.scores),
    output:
        metrics=layout.study("{experiment}").metrics,
    log:
        layout.log("studies/{experiment}/metrics"),
    params:
        **spec_of(summaries.metrics),


use rule record_provenance as record_study_provenance with:
    output:
        provenance=layout.study("{experiment}").provenance,
    log:
        layout.log("studies/{experiment}/provenance"),
    params:
        **spec_of(summaries.provenance),


use rule write_report as write_study_report with:
    input:
        parts=files_of(targets.study_report_inputs),
    output:
        report=layout.study("{experiment}").report,
    log:
        layout.log("studies/{experiment}/report"),
    params:
        **spec_of(summaries.study_report),


# An experiment may have the name of one of the rules above. Its files are then asked for by path.
named = dict.fromkeys(plan.exhibits, targets.outputs)
named |= {name: targets.study for name in plan.experiments if name not in published.exhibits}
for target_name in [name for name in named if not rules.has(name)]:

    rule:
        name:
            target_name
        input:
            files_of(named[target_name], target_name),
