"""The entry points of Snakemake jobs."""
