# Both papers at their own scale. config/README.md explains every key, and docs/choices.md says
# which values come from a paper, which from its authors' code, and which are ours.
run: paper

experiments:
  hybrid_regression:
    seeds: 5
    dataset: {source: sine, train_size: 128}
    network: {hidden: [10, 10, 10], activation: tanh}
    training: {steps: 5000, batch_size: 32, tolerance: 1.0e-4}
    observation: {variance: 0.2, standardize: false}
    methods:
      hybrid: {training: {steps: 2000, learning_rate: 0.001}, options: {draws: 100, thinning: 10}}
      vi: {training: {learning_rate: 0.001}, options: {kl_weight: 0.1}}
      mcd: {training: {learning_rate: 0.01}, options: {weight_decay: 7.8125e-4}}
      vi_elbo: &elbo {method: vi, label: "VI, exact ELBO", training: {learning_rate: 0.0001}, groups: [table]}
    # The target `sensitivity` runs these. List a set-up here, and commit it, before running it.
    setups:
      stated:
        choice: &stated the paper's learning rates, its N(0, 1) prior for both baselines, and its warm-up in every round
        seeds: 10
        methods:
          hybrid: &every_warmup {options: {round_warmup: 1000}}
          vi: &stated_vi {training: {learning_rate: 0.01}, options: {kl_weight: 1}}
          mcd: &stated_mcd {training: {learning_rate: 0.1}, options: {weight_decay: null}}
      full_prior:
        choice: &full_prior the paper's N(0, 1) prior for both baselines, at the rates that validation then picks
        seeds: 10
        methods:
          vi: &full_vi {training: {learning_rate: 0.0001}, options: {kl_weight: 1}}
          mcd: {options: {weight_decay: null}}
      two_layers:
        choice: &two_layers two weight matrices before the output layer, not three
        seeds: 10
        network: {hidden: [10, 10]}
        methods: &three {vi_elbo: {enabled: false}}
      more_dropout: &more_dropout
        choice: a dropout rate of 0.5, not 0.1
        seeds: 10
        methods: {mcd: {options: {dropout: 0.5}}}
      long_m_steps: &long_m_steps
        choice: M-steps five times as long, in a fifth of the rounds
        seeds: 10
        methods: {hybrid: {options: {m_steps: 100}}}

  hybrid_circles:
    seeds: 5
    tuning_seeds: 1  # Only sngp has a grid, and no claim reads it.
    dataset: {source: circles, train_size: 128, test_size: 10000}
    network: {hidden: [200, 200, 10]}
    training: {steps: 5000, batch_size: 32, tolerance: 1.0e-4}
    methods:
      hybrid:
        training: {steps: 600, learning_rate: 0.001}
        options: {draws: 500, thinning: 2, snapshot_rounds: [0, 1, 2, 5, 10, 20, 30]}
        draws: 500
      vi: {training: {learning_rate: 0.0001}, options: {kl_weight: 0.001}}
      mcd: {training: {learning_rate: 0.01}, options: {weight_decay: 7.8125e-6}}
      vi_elbo: *elbo
      hybrid_gp:
        training: {steps: 200, learning_rate: 0.001}
        options: {draws: 500, thinning: 2, warmup: 100}
        draws: 500
        groups: [distance]
      sngp: {grid: {options: {length_scale: [0.5, 1, 2]}}, groups: [distance]}
    setups:
      stated: {choice: *stated, seeds: 10, methods: {hybrid: *every_warmup, vi: *stated_vi, mcd: *stated_mcd}}
      sgd:
        # With its momentum of 0.9, our SGD needs a tenth of the rate for the same steps.
        choice: &sgd the paper's rates and prior, with SGD in place of Adam for the baselines, and on MNIST for HybridBNN too
        seeds: 10
        methods:
          vi: {training: {optimizer: sgd, learning_rate: 0.001}, options: {kl_weight: 1}}
          mcd: {training: {optimizer: sgd, learning_rate: 0.01}, options: {weight_decay: null}}
      full_prior:
        choice: *full_prior
        seeds: 10
        methods: {vi: *full_vi, mcd: {training: {learning_rate: 0.001}, options: {weight_decay: null}}}
      two_layers:
        choice: *two_layers
        seeds: 10
        network: {hidden: [200, 10]}
        methods: &circles_three {<<: *three, hybrid_gp: {enabled: false}, sngp: {enabled: false}}
      more_dropout: *more_dropout
      long_m_steps: *long_m_steps
      close_circles:
        choice: scikit-learn's radius ratio of 0.8, not 0.4
        seeds: 10
        dataset: {radius_ratio: 0.8}
        methods: *circles_three
      near_ood: {choice: "OOD points out to 2, not 3", seeds: 10, dataset: {ood_reach: 2}, methods: *circles_three}

  hybrid_mnist:
    seeds: 5
    dataset: {source: mnist, train_size: 128, ood: [noise]}
    network: {hidden: [200, 200, 20]}
    training: {steps: 5000, batch_size: 32, tolerance: 1.0e-4}
    methods:
      hybrid:
        training: {steps: 600, learning_rate: 0.001}
        options: {draws: 500, thinning: 2}
        draws: 500
      vi: {training: {learning_rate: 0.001}, options: {kl_weight: 0.1}}
      mcd: {training: {learning_rate: 0.0001}}
      vi_elbo: *elbo
    setups:
      stated:
        choice: *stated
        seeds: 10
        methods:
          hybrid: {<<: *every_warmup, training: {learning_rate: 0.1}}
          vi: {training: {learning_rate: 0.1}, options: {kl_weight: 1}}
          mcd: &stated_rate {training: {learning_rate: 0.01}}
      sgd:
        choice: *sgd
        seeds: 10
        methods:
          hybrid: {training: {optimizer: sgd, learning_rate: 0.01}}
          vi: {training: {optimizer: sgd, learning_rate: 0.01}, options: {kl_weight: 1}}
          mcd: {training: {optimizer: sgd, learning_rate: 0.001}}
      full_prior: {choice: *full_prior, seeds: 10, methods: {vi: *full_vi}}
      two_layers: {choice: *two_layers, seeds: 10, network: {hidden: [200, 20]}, methods: *three}
      more_dropout: *more_dropout
      long_m_steps: *long_m_steps
      mcd_learning_rate: {choice: the paper's learning rate for MC dropout alone, seeds: 10, methods: {mcd: *stated_rate}}

  cdn_mnist:
    seeds: 3
    dataset: {source: mnist, ood: [notmnist], auxiliary: fashion}
    network: {hidden: [100]}
    training: {steps: 20000, batch_size: 200, learning_rate: 0.001}
    attacks: {images: 1000}
    attacked_seeds: 5
    lambda_sweep: {values: [1.0e-4, 1.0e-5, 1.0e-6, 1.0e-7, 1.0e-8], followers: [cdn_ml10]}
    methods:
      cdn:
        options: {kl_weight: 1.0e-5}
        groups: [comparison, attacks, objectives, stronger_attacks]
      vmg: {groups: [comparison, attacks, objectives]}
      mnf: {}
      mcd: {options: {dropout: 0.5, weight_decay: 1.0e-4}}
      ensemble: {groups: [comparison, audit]}
      kfac: {training: {learning_rate: 0.01}}
      dpn: {}
      ensemble_plain:
        method: ensemble
        label: Ensemble, plain
        options: {adversarial: 0}
        groups: [table, attacks]
      vi: {groups: [table, audit]}
      cdn_ml10:
        method: cdn
        label: CDN, ML-10
        options: {kl_weight: 1.0e-5, samples: 10}
        groups: [table, objectives, audit]
      cdn_vib10:
        method: cdn
        label: CDN, VIB-10
        options: {kl_weight: 1.0e-5, samples: 10, objective: vib}
        groups: [table, objectives, claims]
      cdn_elbo10:
        method: cdn
        label: CDN, VIB-10, λ = 1
        options: {kl_weight: 1, samples: 10, objective: vib}
        groups: [table]
      vmg10: {method: vmg, label: VMG-10, options: {samples: 10}, groups: [table, objectives, claims]}
      cdn_balanced:
        enabled: false  # It detects OOD inputs no better than a lambda of 1e-6 does.
        method: cdn
        label: CDN, balanced (ours)
        options: {kl_weight: 1.0e-5, balance: 0.01}
        groups: [table]
      cdn_bayes: {seeds: 3, groups: [table]}
    setups:
      stated:
        choice: the lambda that the paper's rule picks, 1e-6
        methods:
          cdn: {seeds: 20, options: {kl_weight: 1.0e-6}}
          # The rule has not been run for 10 samples, and two lambdas would confound the comparison.
          cdn_ml10: {enabled: false}
          cdn_vib10: {enabled: false}

  cdn_fashion:
    seeds: 3
    dataset:
      source: fashion
      ood: [notmnist, mnist, flipped_horizontally, flipped_vertically]
      auxiliary: mnist
    network: {hidden: [100]}
    training: {steps: 20000, batch_size: 200, learning_rate: 0.001}
    attacks: {images: 1000}
    lambda_sweep: {values: [1.0e-4, 1.0e-5, 1.0e-6, 1.0e-7, 1.0e-8]}
    methods:
      cdn: {options: {kl_weight: 1.0e-7}}
      vmg: {}
      mnf: {}
      mcd: {options: {dropout: 0.5, weight_decay: 1.0e-4}}
      ensemble: {groups: [comparison, audit]}
      kfac: {training: {learning_rate: 0.01}}
      dpn: {}
      ensemble_plain:
        method: ensemble
        label: Ensemble, plain
        options: {adversarial: 0}
        groups: [attacks]
      cdn_bayes: {seeds: 3, groups: [table]}
    setups:
      stated: {choice: "none, as the paper's rule picks the lambda of the authors' code"}

  cdn_cubic:
    seeds: 5
    dataset: {source: cubic, train_size: 20}
    network: {hidden: [100]}
    training: {steps: 10000, batch_size: 100, learning_rate: 0.001}
    methods:
      cdn:
        training: {steps: 1700}
        options: {kl_weight: 0.001, samples: 3, hyper_hidden: 10, small_start: mean, clip: null}
        observation: {variance: 0.5, standardize: false}
        groups: [comparison, ablation]
      cdn_long:
        method: cdn
        options: {kl_weight: 0.001, samples: 3, hyper_hidden: 10, small_start: mean, clip: null}
        observation: {variance: 0.5, standardize: false}
        groups: [ablation]
      cdn_1:
        method: cdn
        label: CDN, 1 sample
        training: {steps: 1700}
        options: {kl_weight: 0.001, samples: 1, hyper_hidden: 10, small_start: mean, clip: null}
        observation: {variance: 0.5, standardize: false}
        groups: [ablation]
      vmg: {options: {samples: 3, kl_weight: 0.1}, groups: [comparison, ablation]}
      vmg_1: {method: vmg, label: "VMG, 1 sample", options: {kl_weight: 0.1}, groups: [ablation]}
      mnf: {options: {samples: 3, kl_weight: 0.1}}
      mcd: {options: {dropout: 0.5, weight_decay: 1.0e-4, samples: 3}}
      ensemble: {observation: {variance: input}}
      kfac:
        training: {learning_rate: 0.01}
        options: {samples: 3, kl_weight: 0.1, precision_prior: 0}
        groups: [comparison, ablation]
      kfac_1:
        method: kfac
        label: Noisy K-FAC, 1 sample
        training: {learning_rate: 0.01}
        options: {kl_weight: 0.1, precision_prior: 0}
        groups: [ablation]
    setups:
      stated: &toy_stated
        choice: the baselines' KL term at its full weight
        seeds: 10
        methods:
          vmg: &full_kl {options: {kl_weight: 1}}
          vmg_1: *full_kl
          mnf: *full_kl
          kfac: *full_kl
          kfac_1: *full_kl
      input_noise: &toy_input_noise
        choice: the noise of the VMG, MNF and MC dropout depends on the input
        seeds: 10
        methods:
          vmg: &input_noise {observation: {variance: input}}
          vmg_1: *input_noise
          mnf: *input_noise
          mcd: *input_noise
      learned_noise:
        choice: &learned_noise the CDN has the baselines' scaled targets and learned noise level
        seeds: 10
        methods:
          cdn: &learned {observation: {variance: learned, standardize: true}}
          cdn_long: *learned
          cdn_1: *learned

  cdn_hetero:
    seeds: 5
    dataset: {source: heteroscedastic, train_size: 100}
    network: {hidden: [100]}
    training: {steps: 10000, batch_size: 100, learning_rate: 0.001}
    methods:
      cdn:
        options: {kl_weight: 0.001, samples: 3, hyper_hidden: 10, small_start: mean, clip: null}
        observation: {variance: 0.5, standardize: false}
        groups: [comparison, ablation]
      cdn_1:
        method: cdn
        label: CDN, 1 sample
        options: {kl_weight: 0.001, samples: 1, hyper_hidden: 10, small_start: mean, clip: null}
        observation: {variance: 0.5, standardize: false}
        groups: [ablation]
      vmg: {options: {samples: 3, kl_weight: 0.1}, groups: [comparison, ablation]}
      vmg_1: {method: vmg, label: "VMG, 1 sample", options: {kl_weight: 0.1}, groups: [ablation]}
      mnf: {options: {samples: 3, kl_weight: 0.1}}
      mcd: {options: {dropout: 0.5, weight_decay: 1.0e-4, samples: 3}}
      ensemble: {observation: {variance: input}}
      kfac:
        training: {learning_rate: 0.01}
        options: {samples: 3, kl_weight: 0.1, precision_prior: 0}
        groups: [comparison, ablation]
      kfac_1:
        method: kfac
        label: Noisy K-FAC, 1 sample
        training: {learning_rate: 0.01}
        options: {kl_weight: 0.1, precision_prior: 0}
        groups: [ablation]
    setups:
      stated: *toy_stated
      input_noise: *toy_input_noise
      learned_noise: {choice: *learned_noise, seeds: 10, methods: {cdn: *learned, cdn_1: *learned}}

  # The target `beyond`. Its first study trains for the CDN paper's 73 epochs, on a subset.
  # Three seeds try each entry's alternatives, and their mean validation NLL decides.
  beyond_mnist:
    beyond: true
    seeds: 3
    dataset:
      source: mnist
      ood: [notmnist]
      auxiliary: fashion
      train_size: 2000
      validation_size: 1000
      rotations: &angles [0, 15, 30, 45, 60, 75, 90, 105, 120, 135, 150, 165, 180]
      rotated_size: 500
    network: {hidden: [100]}
    training: {steps: 1460, batch_size: 100, learning_rate: 0.001}
    draws: 50
    methods:
      map: {alternatives: &faster [{training: {learning_rate: 0.003}}]}
      laplace: {alternatives: *faster}
      swag: {alternatives: *faster}
      sngp: {alternatives: [{options: {length_scale: 1}}, {options: {length_scale: 4}}]}
      mcd: {options: {dropout: 0.5, weight_decay: 1.0e-4}, alternatives: *faster}
      ensemble: {alternatives: *faster}
      dpn: {alternatives: *faster}
      cdn:
        options: {kl_weight: 1.0e-5}
        alternatives: [{training: {learning_rate: 0.003}}, {training: {learning_rate: 0.01}}]
      vi: {alternatives: &tempered [{options: {kl_weight: 0.1}}]}
      vmg: {alternatives: *tempered}
      mnf: {alternatives: *tempered}
      kfac: {training: {learning_rate: 0.01}, alternatives: *tempered}
      hybrid: &small_hybrid
        options:
          m_steps: 146
          round_warmup: 10
          round_draws: 10
          chains: 2
          warmup: 50
          draws: 50
          thinning: 10
          max_tree_depth: 6
      hybrid_gp: &small_hybrid_gp
        options:
          {m_steps: 365, round_warmup: 10, round_draws: 10, chains: 2, warmup: 50, draws: 50, thinning: 6}

  # beyond_mnist without the digits 8 and 9, which are then a near OOD set. Nothing is tuned.
  beyond_near:
    beyond: true
    seeds: 3
    dataset:
      source: mnist
      held_out_classes: [8, 9]
      ood: [notmnist]
      auxiliary: fashion
      train_size: 2000
      validation_size: 1000
    network: {hidden: [100]}
    training: {steps: 1460, batch_size: 100, learning_rate: 0.001}
    draws: 50
    methods:
      map: {}
      laplace: {}
      sngp: {}
      mcd: {options: {dropout: 0.5, weight_decay: 1.0e-4}}
      ensemble: {}
      dpn: {}
      # Its detection depends on the rate, which OOD data must not choose. So both are shown.
      cdn: {label: "CDN, rate 0.001", options: {kl_weight: 1.0e-5}}
      cdn_faster:
        method: cdn
        label: CDN, rate 0.01
        options: {kl_weight: 1.0e-5}
        training: {learning_rate: 0.01}
      vi: {}
      hybrid: *small_hybrid
      hybrid_gp: *small_hybrid_gp

  beyond_stochastic:
    beyond: true
    seeds: 3
    dataset: {source: mnist, ood: [notmnist], train_size: 128, validation_size: 1000}
    network: {hidden: [20, 20]}
    training: {steps: 600, batch_size: 32, learning_rate: 0.001}
    draws: 50
    # `first` and `all` have 270 NUTS transitions each, far too few for a retry to help. `all` has no M-step,
    # and spends its rounds' on warm-up. The last layer's are cheap enough to run until they converge.
    methods:
      first:
        method: hybrid
        label: First layer
        options:
          stochastic: [hidden1]
          max_weights: 20000
          m_steps: 150
          round_warmup: 10
          round_draws: 10
          chains: 2
          warmup: 30
          draws: 25
          max_tree_depth: 5
          retries: 0
        alternatives: &narrower [{options: {prior_std: 0.2}}]
      last:
        method: hybrid
        label: Last layer
        options:
          m_steps: 150
          round_warmup: 10
          round_draws: 10
          chains: 2
          warmup: 100
          draws: 25
          thinning: 20
        alternatives: *narrower
      all:
        method: hybrid
        label: All layers
        options:
          {stochastic: ["*"], max_weights: 20000, chains: 2, warmup: 110, draws: 25, max_tree_depth: 5, retries: 0}
        alternatives: *narrower

  # As many images as about three CPU-hours allow for the five seeds of thorough.yaml. Nothing is tuned.
  beyond_lenet:
    beyond: true
    seeds: 3
    dataset:
      source: mnist
      ood: [notmnist]
      train_size: 59000
      validation_size: 1000
      rotations: *angles
      rotated_size: 500
    network: {module: "uqflow.networks:LeNet5"}
    training: {steps: 3000, batch_size: 100, learning_rate: 0.001}
    draws: 50
    methods:
      map: {label: "MAP, LeNet-5"}
      laplace: {label: "Laplace, LeNet-5"}
      mcd: {label: "MC dropout, LeNet-5", options: {dropout: 0.5, weight_decay: 1.0e-4}}
      ensemble: {label: "Plain ensemble, LeNet-5", options: {adversarial: 0}}
      hybrid:
        label: HybridBNN, LeNet-5
        options:
          {m_steps: 300, round_warmup: 10, round_draws: 10, chains: 2, warmup: 50, draws: 50, thinning: 5, max_tree_depth: 7}
      hybrid_gp:
        label: Hybrid GP, LeNet-5
        options:
          {features: 128, m_steps: 300, round_warmup: 10, round_draws: 10, chains: 2, warmup: 50, draws: 50, thinning: 5}
