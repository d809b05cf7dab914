rule collect_metrics:
    """Gather every model's metrics in one long table."""
    input:
        scores=lambda wildcards: results.metrics_inputs(),
    output:
        metrics=layout.metrics,
    log:
        layout.log("metrics"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(400),
        runtime=growing(5),
    params:
        **job(results.metrics),
    shell:
        job_command("metrics={output.metrics:q}")


rule record_provenance:
    """Record the commit, config, versions, data sums and hardware."""
    output:
        provenance=layout.provenance,
    log:
        layout.log("provenance"),
    localrule: True
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(200),
        runtime=growing(5),
    params:
        **job(results.provenance),
    shell:
        job_command("provenance={output.provenance:q}")
