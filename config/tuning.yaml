# The validation runs behind the settings in config.yaml that are not the papers'. Every method in
# an experiment gets the same grid, scored by validation NLL. docs/choices.md has the result.
#
#   snakemake --cores 8 results/tuning/metrics.csv --configfile config/tuning.yaml
run: tuning
seeds: 1

experiments:
  cdn_mnist: {enabled: false}
  cdn_fashion: {enabled: false}
  beyond_mnist: {enabled: false}
  beyond_near: {enabled: false}
  beyond_stochastic: {enabled: false}
  beyond_lenet: {enabled: false}

  hybrid_circles:
    tuning_seeds: 1
    methods: &rates
      hybrid: {enabled: false}
      hybrid_1: {method: hybrid, training: {steps: 600, learning_rate: 0.1}}
      hybrid_2: {method: hybrid, training: {steps: 600, learning_rate: 0.01}}
      hybrid_3: {method: hybrid, training: {steps: 600, learning_rate: 0.001}}
      hybrid_4: {method: hybrid, training: {steps: 600, learning_rate: 0.0001}}
      hybrid_gp: {enabled: false}
      sngp: {enabled: false}
      vi: {enabled: false}
      vi_elbo: {enabled: false}
      vi_1: {method: vi, training: {learning_rate: 0.1}}
      vi_2: {method: vi, training: {learning_rate: 0.01}}
      vi_3: {method: vi, training: {learning_rate: 0.001}}
      vi_4: {method: vi, training: {learning_rate: 0.0001}}
      mcd: {enabled: false}
      mcd_1: {method: mcd, training: {learning_rate: 0.1}}
      mcd_2: {method: mcd, training: {learning_rate: 0.01}}
      mcd_3: {method: mcd, training: {learning_rate: 0.001}}
      mcd_4: {method: mcd, training: {learning_rate: 0.0001}}
      # The prior's term at 0.1, 0.01 and 0.001 of its weight. For dropout that weight is 1 / 128.
      vi_weighted:
        method: vi
        grid: {options: {kl_weight: [0.1, 0.01, 0.001]}, training: &slower {learning_rate: [0.01, 0.001, 0.0001]}}
      mcd_weighted:
        method: mcd
        grid: {options: {weight_decay: [7.8125e-4, 7.8125e-5, 7.8125e-6]}, training: *slower}
  hybrid_mnist:
    tuning_seeds: 1
    methods: *rates
  hybrid_regression:
    tuning_seeds: 1
    methods:
      <<: *rates
      hybrid_1: {method: hybrid, training: {steps: 2000, learning_rate: 0.1}}
      hybrid_2: {method: hybrid, training: {steps: 2000, learning_rate: 0.01}}
      hybrid_3: {method: hybrid, training: {steps: 2000, learning_rate: 0.001}}
      hybrid_4: {method: hybrid, training: {steps: 2000, learning_rate: 0.0001}}

  cdn_cubic:
    methods:
      cdn_long: {enabled: false}
      <<: &weights
        cdn: {enabled: false}
        cdn_1: {enabled: false}
        vmg: {enabled: false}
        vmg_1: {enabled: false}
        mnf: {enabled: false}
        mcd: {enabled: false}
        ensemble: {enabled: false}
        kfac: {enabled: false}
        kfac_1: {enabled: false}
        vmg_l0: {method: vmg, options: {samples: 3, kl_weight: 1}}
        vmg_l1: {method: vmg, options: {samples: 3, kl_weight: 0.1}}
        vmg_l2: {method: vmg, options: {samples: 3, kl_weight: 0.01}}
        mnf_l0: {method: mnf, options: {samples: 3, kl_weight: 1}}
        mnf_l1: {method: mnf, options: {samples: 3, kl_weight: 0.1}}
        mnf_l2: {method: mnf, options: {samples: 3, kl_weight: 0.01}}
        kfac_l0:
          method: kfac
          training: {learning_rate: 0.01}
          options: {samples: 3, precision_prior: 0, kl_weight: 1}
        kfac_l1:
          method: kfac
          training: {learning_rate: 0.01}
          options: {samples: 3, precision_prior: 0, kl_weight: 0.1}
        kfac_l2:
          method: kfac
          training: {learning_rate: 0.01}
          options: {samples: 3, precision_prior: 0, kl_weight: 0.01}
  cdn_hetero:
    methods: *weights
