rule beyond:
    """The figures, tables and metrics of the experiments that go beyond the papers."""
    input:
        lambda wildcards: or_exit(results.beyond_outputs),
        studies.of_the_user(beyond=True),


use rule collect_metrics as collect_beyond_metrics with:
    input:
        scores=lambda wildcards: results.metrics_inputs(beyond=True),
    output:
        metrics=layout.part(beyond=True).metrics,
    log:
        layout.log("beyond/metrics"),
    params:
        **job(lambda: results.metrics(beyond=True)),


use rule record_provenance as record_beyond_provenance with:
    output:
        provenance=layout.part(beyond=True).provenance,
    log:
        layout.log("beyond/provenance"),
    params:
        **job(lambda: results.provenance(beyond=True)),
