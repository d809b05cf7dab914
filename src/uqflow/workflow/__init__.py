"""What the Snakefile needs to build its DAG. It imports no torch. Internal."""
