# `all`, or `beyond`, in a few minutes and with no network. The image sets are stand-ins and training
# is cut short, so no number from this run says anything about either paper.
run: demo
seeds: 1

experiments:
  hybrid_regression:
    training: {steps: 1000}
    methods:
      hybrid: {training: {steps: 600}, options: {warmup: 100, thinning: 5}}
      vi_elbo: {enabled: false}

  hybrid_circles:
    dataset: {test_size: 1000}
    training: {steps: 300}
    methods:
      hybrid:
        training: {steps: 200}
        options: {draws: 100, warmup: 100, thinning: 1, snapshot_rounds: [0, 1, 2, 5, 10]}
        draws: 100
      hybrid_gp:
        training: {steps: 40}
        options: {features: 128, draws: 100, warmup: 30, thinning: 1}
        draws: 100
      vi_elbo: {enabled: false}
      sngp: {enabled: false}

  hybrid_mnist:
    dataset: {source: demo_digits, validation_size: 500}
    training: {steps: 300}
    methods:
      hybrid: {training: {steps: 100}, options: {draws: 50, warmup: 50, thinning: 1}, draws: 50}
      vi_elbo: {enabled: false}

  cdn_mnist:
    dataset: {source: demo_digits, ood: [demo_letters], auxiliary: demo_patches, validation_size: 500}
    training: {steps: 400, batch_size: 100, learning_rate: 0.003}
    draws: 20
    attacks: {images: 100, eps: [0, 0.1, 0.3, 0.5], pgd_steps: 5, pgd_draws: 4}
    lambda_sweep: {values: [1.0e-4, 1.0e-5]}
    methods:
      vi: {enabled: false}
      cdn_elbo10: {enabled: false}
      cdn_bayes: {enabled: false}
      ensemble_plain: {enabled: false}
      ensemble: {groups: [comparison, attacks]}

  # The digits stand in here too, so this only shows the figures' layout.
  cdn_fashion:
    dataset:
      source: demo_digits
      ood: [demo_letters, demo_patches, flipped_horizontally, flipped_vertically]
      auxiliary: demo_patches
      validation_size: 500
    training: {steps: 400, batch_size: 100, learning_rate: 0.003}
    draws: 20
    attacks: {images: 100, eps: [0, 0.1, 0.3, 0.5], pgd_steps: 5, pgd_draws: 4}
    lambda_sweep: null
    methods:
      vmg: {enabled: false}
      mnf: {enabled: false}
      mcd: {enabled: false}
      ensemble: {enabled: false}
      ensemble_plain: {enabled: false}
      kfac: {enabled: false}
      cdn_bayes: {enabled: false}

  cdn_cubic:
    training: {steps: 1000, learning_rate: 0.01}
    methods:
      cdn: {training: {steps: 200}}
      cdn_1: {enabled: false}
      vmg_1: {enabled: false}
      kfac_1: {enabled: false}

  cdn_hetero:
    training: {steps: 1000, learning_rate: 0.01}
    methods:
      vmg: {enabled: false}
      vmg_1: {enabled: false}
      mnf: {enabled: false}
      mcd: {enabled: false}
      kfac: {enabled: false}
      kfac_1: {enabled: false}

  # `all` leaves these four out. They show what the target `beyond` makes.
  beyond_mnist:
    tuning_seeds: 1
    dataset:
      source: demo_digits
      ood: [demo_letters]
      auxiliary: demo_patches
      train_size: 200
      validation_size: 200
      rotated_size: 100
    training: {steps: 160}
    draws: 10
    methods:
      hybrid: {options: {m_steps: 80, chains: 1, warmup: 10, draws: 10, thinning: 1}}
      hybrid_gp: {options: {features: 64, m_steps: 80, chains: 1, warmup: 10, draws: 10, thinning: 1}}

  beyond_near:
    dataset:
      source: demo_digits
      ood: [demo_letters]
      auxiliary: demo_patches
      train_size: 200
      validation_size: 200
    training: {steps: 160}
    draws: 10
    methods:
      hybrid: {options: {m_steps: 80, chains: 1, warmup: 10, draws: 10, thinning: 1}}
      hybrid_gp: {options: {features: 64, m_steps: 80, chains: 1, warmup: 10, draws: 10, thinning: 1}}

  beyond_stochastic:
    tuning_seeds: 1
    dataset: {source: demo_digits, ood: [demo_letters], validation_size: 200}
    training: {steps: 20}
    methods:
      first: {options: {warmup: 10, draws: 10, max_tree_depth: 2}}
      last: {options: {warmup: 10, draws: 10, thinning: 1, max_tree_depth: 2}}
      all: {options: {warmup: 30, draws: 10, max_tree_depth: 2}}

  beyond_lenet:
    dataset:
      source: demo_digits
      ood: [demo_letters]
      train_size: 200
      validation_size: 200
      rotated_size: 100
    training: {steps: 20}
    draws: 10
    methods:
      hybrid: {options: {chains: 1, warmup: 10, draws: 10, thinning: 1}}
      hybrid_gp: {options: {chains: 1, warmup: 10, draws: 10, thinning: 1}}
