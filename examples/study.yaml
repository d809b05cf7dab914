run: study
experiments:
  pumps:
    seeds: 3
    dataset: {source: pumps.csv, target: state, ood: [other_pumps.csv]}
    network: {hidden: [32]}
    training: {steps: 300, batch_size: 64, learning_rate: 0.01}
    draws: 30
    attacks: {eps: [0, 0.25, 0.5], pgd_steps: 5, pgd_draws: 5}
    methods:
      map: {}
      mcd: {}
      forest: {}
      noisy:
        method: noisy_inputs:NoisyInputs
        label: Noisy inputs
        grid: {options: {jitter: [0.1, 0.3]}}
