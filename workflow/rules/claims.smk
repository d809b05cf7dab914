rule judge_claims:
    """Give each of the papers' claims a verdict."""
    input:
        metrics=layout.metrics,
        setups=lambda wildcards: selections.of_own_setups(plan).score_files(),
        choices=files_of(targets.lambda_choices),
    output:
        claims=report(targets.paper_claims(plan), category="Claims"),
    log:
        layout.log("claims"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(400),
        runtime=growing(5),
    params:
        **spec_of(summaries.paper_claims),
    shell:
        job_command("metrics={input.metrics:q} claims={output.claims:q}")


use rule collect_metrics as collect_claim_metrics with:
    input:
        scores=lambda wildcards: selections.of_claims(plan).score_files(),
    output:
        metrics=layout.claim_metrics,
    log:
        layout.log("claim_metrics"),
    params:
        **spec_of(summaries.claim_metrics),


use rule judge_claims as judge_setups with:
    input:
        metrics=layout.claim_metrics,
    output:
        claims=layout.sensitivity,
    log:
        layout.log("sensitivity"),
    params:
        **spec_of(summaries.claims, "judge_setups"),


if plan.config.claims:

    use rule judge_setups as judge_own_claims with:
        output:
            claims=layout.claims,
        log:
            layout.log("own_claims"),
        params:
            **spec_of(summaries.claims, "judge_claims"),


rule claims:
    """The verdicts on the config's own claims, or else on both papers'."""
    input:
        files_of(targets.claims),
