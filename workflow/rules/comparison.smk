rule rank_methods:
    """Order the methods by validation NLL, and score each on the test rows."""
    input:
        results=comparison.inputs(),
    output:
        csv=folder.LEADERBOARD,
        ranking=folder.RANKING,
    log:
        layout.log("ranking"),
    benchmark:
        layout.benchmark("ranking")
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(10),
    params:
        **job(comparison.ranking),
    shell:
        RUN_JOB + "csv={output.csv:q} ranking={output.ranking:q}"


rule draw_comparison:
    """Draw the ties, calibration and risk."""
    input:
        results=comparison.inputs(),
    output:
        pdf=folder.FIGURE + ".pdf",
        png=folder.FIGURE + ".png",
        csv=folder.FIGURE + ".csv",
    log:
        layout.log("figure"),
    benchmark:
        layout.benchmark("figure")
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(10),
    params:
        **job(comparison.figure),
    shell:
        RUN_JOB + "pdf={output.pdf:q} png={output.png:q} csv={output.csv:q}"


rule package_models:
    """Save each method's model with its preprocessing and its conformal scores."""
    input:
        results=comparison.inputs(),
    output:
        models=directory(folder.MODELS),
    log:
        layout.log("models"),
    benchmark:
        layout.benchmark("models")
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(10),
    params:
        **job(comparison.models),
    shell:
        RUN_JOB + "models={output.models:q}"


rule write_comparison:
    """Put the advice and its evidence on one self-contained page."""
    input:
        account=folder.ACCOUNT,
        ranking=folder.RANKING,
        png=folder.FIGURE + ".png",
        provenance=layout.provenance,
    output:
        report=layout.report,
    log:
        layout.log("report"),
    benchmark:
        layout.benchmark("report")
    localrule: True
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=growing(400),
        runtime=growing(5),
    params:
        **job(comparison.report),
    shell:
        RUN_JOB + "account={input.account:q} ranking={input.ranking:q} png={input.png:q} "
        "provenance={input.provenance:q} report={output.report:q}"
