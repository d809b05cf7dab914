rule make_figure:
    """Draw a figure, and write the numbers that it plots."""
    input:
        results=files_of(targets.exhibit_inputs),
    output:
        pdf=layout.figure("{target}")[0],
        png=report(layout.figure("{target}")[1], category="Figures"),
        csv=layout.figure("{target}")[2],
        json=layout.figure("{target}")[3],
        tex=layout.figure("{target}")[4],
    log:
        layout.log("figures/{target}"),
    wildcard_constraints:
        target=exhibits_of_kind("figure"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(800),
        runtime=growing(5),
    params:
        **spec_of(summaries.exhibit),
    shell:
        job_command(
            "pdf={output.pdf:q} png={output.png:q} csv={output.csv:q} json={output.json:q} "
            "tex={output.tex:q}"
        )


rule make_table:
    """Write a table as CSV, Markdown and LaTeX."""
    input:
        results=files_of(targets.exhibit_inputs),
    output:
        csv=report(layout.table("{target}")[0], category="Tables"),
        md=layout.table("{target}")[1],
        tex=layout.table("{target}")[2],
        json=layout.table("{target}")[3],
    log:
        layout.log("tables/{target}"),
    wildcard_constraints:
        target=exhibits_of_kind("table"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(400),
        runtime=growing(5),
    params:
        **spec_of(summaries.exhibit),
    shell:
        job_command("csv={output.csv:q} md={output.md:q} tex={output.tex:q} json={output.json:q}")


rule write_report:
    """Put the verdicts and every figure and table on one self-contained page."""
    input:
        parts=files_of(targets.report_inputs),
    output:
        report=layout.report,
    log:
        layout.log("report"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(400),
        runtime=growing(5),
    params:
        **spec_of(summaries.report),
    shell:
        job_command("report={output.report:q}")


rule hybrid:
    """The HybridBNN paper's figures and tables."""
    input:
        files_of(targets.of_paper, "hybrid"),


rule cdn:
    """The CDN paper's figures and tables."""
    input:
        files_of(targets.of_paper, "cdn"),
