"""One module for each kind of Snakemake job, each with a `run` function. Internal."""
