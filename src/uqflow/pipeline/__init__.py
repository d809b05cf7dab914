"""From a config to the jobs that Snakemake runs. It imports no torch."""
