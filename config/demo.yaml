# Every method and every target in a few minutes, with no network. The image sets are stand-ins and
# training is cut short, so no number from this run says anything about either paper.
run: demo
seeds: 1

experiments:
  hybrid_regression:
    training: {steps: 1000}
    methods:
      hybrid: {training: {steps: 600}, options: {warmup: 100}}

  hybrid_circles:
    training: {steps: 300}
    methods:
      hybrid:
        training: {steps: 200}
        options: {draws: 100, warmup: 100, snapshot_rounds: [0, 1, 2, 5, 10]}
        draws: 100

  hybrid_mnist:
    dataset: {source: demo_digits, validation_size: 500}
    training: {steps: 300}
    methods:
      hybrid: {training: {steps: 100}, options: {draws: 50, warmup: 50}, draws: 50}

  cdn_mnist:
    dataset: {source: demo_digits, ood: [demo_letters], auxiliary: demo_patches, validation_size: 500}
    training: {steps: 400, batch_size: 100, learning_rate: 0.003}
    draws: 20
    attacks: {images: 100, eps: [0, 0.1, 0.3, 0.5], pgd_steps: 5, pgd_draws: 4}
    lambda_sweep: {values: [1.0e-4, 1.0e-5]}
    methods:
      vi: {enabled: false}
      cdn_elbo10: {enabled: false}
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
