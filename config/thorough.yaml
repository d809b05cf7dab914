# Enough seeds to settle the papers' claims. The counts were fixed before any of the further seeds
# was run, and must not be changed to get a verdict.
#
#   snakemake --cores 8 all --configfile config/thorough.yaml

experiments:
  hybrid_regression: {seeds: 20}
  hybrid_circles: {seeds: 20}
  hybrid_mnist: {seeds: 20}
  cdn_cubic: {seeds: 20}
  cdn_hetero: {seeds: 20}
  cdn_mnist:
    seeds: 5
    methods: {cdn: {seeds: 20}, cdn_ml10: {seeds: 20}, cdn_vib10: {seeds: 10}}
  cdn_fashion:
    seeds: 5
    methods: {cdn: {seeds: 10}}
  beyond_mnist: {seeds: 5}
  beyond_near: {seeds: 5}
  beyond_stochastic: {seeds: 5}
  beyond_lenet: {seeds: 5}
