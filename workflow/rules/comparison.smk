rule rank_methods:
    """Order the methods by validation NLL, and score each on the test rows."""
    input:
        results=comparison.inputs(),
    output:
        csv=folder.LEADERBOARD,
        ranking=winner.RANKING,
    log:
        layout.log("ranking"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(10),
    params:
        **job(comparison.ranking),
    shell:
        job_command("csv={output.csv:q} ranking={output.ranking:q}")


rule draw_comparison:
    """Draw the ties, calibration and risk."""
    input:
        results=comparison.inputs(),
    output:
        pdf=f"{folder.FIGURE}.pdf",
        png=f"{folder.FIGURE}.png",
        csv=f"{folder.FIGURE}.csv",
        json=f"{folder.FIGURE}.json",
    log:
        layout.log("figure"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(10),
    params:
        **job(comparison.figure),
    shell:
        job_command("pdf={output.pdf:q} png={output.png:q} csv={output.csv:q} json={output.json:q}")


rule package_models:
    """Save each method's model with its preprocessing and its conformal scores."""
    input:
        results=comparison.inputs(),
    output:
        models=directory(winner.MODELS),
    log:
        layout.log("models"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(10),
    params:
        **job(comparison.models),
    shell:
        job_command("models={output.models:q}")


rule write_comparison:
    """Put the advice and its evidence on one self-contained page."""
    input:
        account=folder.ACCOUNT,
        ranking=winner.RANKING,
        png=f"{folder.FIGURE}.png",
        description=f"{folder.FIGURE}.json",
        provenance=layout.provenance,
    output:
        report=layout.report,
    log:
        layout.log("report"),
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
        job_command(
            "account={input.account:q} ranking={input.ranking:q} png={input.png:q} "
            "provenance={input.provenance:q} report={output.report:q}"
        )
