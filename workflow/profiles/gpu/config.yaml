# snakemake --profile profiles/gpu all
# One machine with one GPU: GPU jobs take turns, and the other jobs fill the cores.
# With four GPUs, add --resources gpu=4.
cores: all
keep-going: true
resources:
  gpu: 1
# A --config on the command line replaces this one, so repeat gpus=1 there.
config:
  gpus: 1
