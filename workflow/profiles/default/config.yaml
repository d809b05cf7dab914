# Snakemake applies this profile by itself, on top of any other.
# Compare large inputs by content too, so that touching a file reruns nothing.
max-checksum-file-size: 10GB
# A job that was killed starts again, from its checkpoint if it has one.
rerun-incomplete: true
# Solving an integer program at every step costs more than the short jobs that it would order.
scheduler: greedy
