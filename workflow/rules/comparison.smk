wildcard_constraints:
    name=one_of(comparison.contest.names),
    fold=r"all|\d+",


rule train_model:
    """Fit one method on one fold. A killed network resumes from its checkpoint."""
    input:
        dataset=layout.dataset(folder.EXPERIMENT, "{seed}"),
        tuned=lambda wildcards: comparison.tuned(*wildcards),
    output:
        fit=directory(folder.fit("{name}", "{seed}", "{fold}")),
    log:
        layout.log("train/table/{name}/{seed}.{fold}"),
    wildcard_constraints:
        name=one_of(comparison.on_gpu(False)),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(2000),
        runtime=growing(60),
    params:
        **job(comparison.fit),
    shell:
        job_command("dataset={input.dataset:q} fit={output.fit:q}")


use rule train_model as train_model_on_gpu with:
    wildcard_constraints:
        name=one_of(comparison.on_gpu(True)),
    resources:
        gpu=1,
        mem_mb=memory(4000),
        runtime=growing(60),


rule race_methods:
    """Find the methods that are behind after the first folds."""
    input:
        dataset=layout.dataset(folder.EXPERIMENT, 0),
        fits=comparison.files(is_race=True),
    output:
        dropped=folder.DROPPED,
    log:
        layout.log("race"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(2000),
        runtime=growing(10),
    params:
        **job(comparison.race),
    shell:
        job_command("dataset={input.dataset:q} dropped={output.dropped:q}")


rule assess_method:
    """Make one calibrated model of a method's folds, or of the blend's members, and test it."""
    input:
        dataset=layout.dataset(folder.EXPERIMENT, "{seed}"),
        parts=lambda wildcards: comparison.parts(*wildcards),
    output:
        assessed=directory(folder.assessed("{name}", "{seed}")),
    log:
        layout.log("assess/table/{name}/{seed}"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(2000),
        runtime=growing(20),
    params:
        **job(comparison.assess),
    shell:
        job_command("dataset={input.dataset:q} assessed={output.assessed:q}")


rule rank_methods:
    """Order the methods by their held-out scores, and score each on the test rows."""
    input:
        dataset=layout.dataset(folder.EXPERIMENT, 0),
        results=comparison.results(),
    output:
        csv=folder.LEADERBOARD,
        metrics=layout.metrics,
        ranking=recommended.RANKING,
    log:
        layout.log("ranking"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1500),
        runtime=growing(10),
    params:
        **job(lambda: comparison.summary("rank_methods", "the ranking")),
    shell:
        job_command("dataset={input.dataset:q}")


rule draw_comparison:
    """Draw predictions against the truth, the ties, calibration and risk."""
    input:
        dataset=layout.dataset(folder.EXPERIMENT, 0),
        results=comparison.results(),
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
        mem_mb=memory(1500),
        runtime=growing(10),
    params:
        **job(lambda: comparison.summary("draw_comparison", "the figure")),
    shell:
        job_command("dataset={input.dataset:q}")


rule record_provenance:
    """Record the commit, config, versions and hardware."""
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
        **job(comparison.provenance),
    shell:
        job_command("provenance={output.provenance:q}")


rule write_comparison:
    """Put the advice and its evidence on one self-contained page."""
    input:
        account=folder.ACCOUNT,
        ranking=recommended.RANKING,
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
        mem_mb=memory(400),
        runtime=growing(5),
    params:
        **job(comparison.report),
    shell:
        job_command("account={input.account:q}")
