# What the two papers claim, in our words, and the test of each claim. docs/claims.md explains the
# keys and how a verdict is reached. A bound that a note calls ours makes a vague word exact.

claims:
  hybrid-1:
    paper: hybrid
    place: Figure 1
    claim: On the toy regression all three models predict the mean well.
    notes:
      - >-
        The bound is ours. Noise alone gives an RMSE of 0.447, so 0.5 lets the mean miss the true
        function by half the noise STD.
      - &our_hybrid >-
        The reading of the network, the EM schedule and the dropout rate are ours. Validation data
        chose the learning rates, and the weight of the baselines' prior.
    test: {experiment: hybrid_regression, method: [hybrid, vi, mcd], metric: rmse, at_most: 0.5}

  hybrid-2:
    paper: hybrid
    place: Figure 1, A1-2 and B1-2
    claim: The bands of HybridBNN and VI widen outside the training range.
    notes:
      - &widening >-
        We take the STD to grow if it tells outside inputs from test inputs with an AUROC of 0.75.
      - &band_size >-
        A tiny STD can pass that test, so we also read the claim by size: the mean STD outside
        must exceed that on test inputs by half the STD of the data's noise.
      - *our_hybrid
    readings:
      by rank: {metric: auroc_std, at_least: 0.75}
      by size: {metric: std, minus: {split: test}, at_least: 0.224}
    test: {experiment: hybrid_regression, method: [hybrid, vi], split: ood}

  hybrid-3:
    paper: hybrid
    place: Figure 1, A3 and B3
    claim: MC dropout's band does not widen outside the training range.
    notes: [*widening, *band_size, *our_hybrid]
    readings:
      by rank: {metric: auroc_std, at_most: 0.75}
      by size: {metric: std, minus: {split: test}, at_most: 0.224}
    test: {experiment: hybrid_regression, method: mcd, split: ood}

  hybrid-4:
    paper: hybrid
    place: Figure 2, A1-3
    claim: All three models classify the two circles perfectly.
    notes:
      - We take 99% as perfect.
      - &our_circles The circles' radius ratio is ours, and so is the region that counts as outside.
      - *our_hybrid
    test: {experiment: hybrid_circles, method: [hybrid, vi, mcd], metric: accuracy, at_least: 0.99}

  hybrid-5:
    paper: hybrid
    place: Figure 2, B1-3 and D1-3
    claim: Only HybridBNN's STD grows away from the circles.
    notes:
      - &which_std The paper does not say whether its STD is over logits or over probabilities.
      - *widening
      - >-
        A tiny STD can pass that test, so we also read the claim by size: the mean STD outside
        must exceed that on test inputs by 1 in logits, or by 0.1 in probabilities.
      - *our_circles
      - *our_hybrid
    readings:
      logits:
        metric: auroc_logit_std
        parts: &by_rank [{method: hybrid, at_least: 0.75}, {method: [vi, mcd], at_most: 0.75}]
      probabilities: {metric: auroc_prob_std, parts: *by_rank}
      logits by size:
        metric: logit_std
        minus: {split: test}
        parts: [{method: hybrid, at_least: 1}, {method: [vi, mcd], at_most: 1}]
      probabilities by size:
        metric: prob_std
        minus: {split: test}
        parts: [{method: hybrid, at_least: 0.1}, {method: [vi, mcd], at_most: 0.1}]
    test: {experiment: hybrid_circles, split: ood}

  hybrid-6:
    paper: hybrid
    place: Figure 2, C and E
    claim: On the circles themselves the three models are about equally well calibrated.
    notes:
      - >-
        We take ECEs within 0.02 of each other as alike, and calibrated log-likelihoods (CLL) within
        0.02 nats, which is 2% in the true label's probability.
      - *our_circles
      - *our_hybrid
    readings:
      ECE: {metric: ece}
      CLL: {metric: cll}
    test: {experiment: hybrid_circles, near: 0, within: 0.02}
    parts:
      - {method: hybrid, minus: {method: [vi, mcd]}}
      - {method: vi, minus: {method: mcd}}

  hybrid-7:
    paper: hybrid
    place: Appendix A.1, Figure 4
    claim: As EM goes on, HybridBNN's STD gets better at marking points away from the circles.
    notes:
      - &round_zero We compare the trained model with round 0, which comes before the first M-step.
      - *which_std
      - *our_circles
      - *our_hybrid
    readings: &logits_or_probabilities
      logits: {metric: auroc_logit_std}
      probabilities: {metric: auroc_prob_std}
    test: {experiment: hybrid_circles, method: hybrid, split: ood, minus: {step: 0}, at_least: 0}

  hybrid-8:
    paper: hybrid
    place: Figure 3, A1
    claim: Trained on 128 MNIST images, HybridBNN is more uncertain on noise than on digits.
    notes:
      - The paper gives no size for the gap, so any AUROC above chance counts.
      - *which_std
      - *our_hybrid
    readings: *logits_or_probabilities
    test: {experiment: hybrid_mnist, method: hybrid, split: noise, at_least: 0.5}

  hybrid-9:
    paper: hybrid
    place: Figure 3, B
    claim: On MNIST HybridBNN is better calibrated than VI and MC dropout.
    notes: [The paper shows reliability diagrams. We compare their ECEs., *our_hybrid]
    test:
      {experiment: hybrid_mnist, method: hybrid, metric: ece, minus: {method: [vi, mcd]}, at_most: 0}

  hybrid-10:
    paper: hybrid
    place: Appendix A.1, Figure 4
    claim: As EM goes on, HybridBNN predicts the circles better.
    notes: [*round_zero, *our_circles, *our_hybrid]
    readings:
      accuracy: {metric: accuracy, at_least: 0}
      NLL: {metric: nll, at_most: 0}
    test: {experiment: hybrid_circles, method: hybrid, minus: {step: 0}}

  cdn-1:
    paper: cdn
    place: Table 1
    claim: On MNIST against notMNIST, six methods have the MMC-in, MMC-out and AUROC of Table 1.
    notes:
      - The tolerances are ours, and one value outside its tolerance is enough to fail a reading.
      - &our_baselines >-
        The baselines are our implementations, and some of their settings are ours.
    readings:
      all six:
        parts:
          - {method: vmg, metric: mmc, near: 0.938, within: 0.02}
          - {method: mnf, metric: mmc, near: 0.959, within: 0.02}
          - {method: mcd, metric: mmc, near: 0.950, within: 0.02}
          - {method: ensemble, metric: mmc, near: 0.970, within: 0.02}
          - {method: kfac, metric: mmc, near: 0.949, within: 0.02}
          - {method: vmg, split: notmnist, metric: mmc, near: 0.507, within: 0.08}
          - {method: mnf, split: notmnist, metric: mmc, near: 0.504, within: 0.08}
          - {method: mcd, split: notmnist, metric: mmc, near: 0.665, within: 0.08}
          - {method: ensemble, split: notmnist, metric: mmc, near: 0.740, within: 0.08}
          - {method: kfac, split: notmnist, metric: mmc, near: 0.744, within: 0.08}
          - {method: vmg, split: notmnist, metric: auroc, near: 0.964, within: 0.03}
          - {method: mnf, split: notmnist, metric: auroc, near: 0.977, within: 0.03}
          - {method: mcd, split: notmnist, metric: auroc, near: 0.928, within: 0.03}
          - {method: ensemble, split: notmnist, metric: auroc, near: 0.862, within: 0.03}
          - {method: kfac, split: notmnist, metric: auroc, near: 0.848, within: 0.03}
      the CDN alone: {}
    test: {experiment: cdn_mnist}
    parts:
      - {method: cdn, metric: mmc, near: 0.978, within: 0.02}
      - {method: cdn, split: notmnist, metric: mmc, near: 0.430, within: 0.08}
      - {method: cdn, split: notmnist, metric: auroc, near: 0.993, within: 0.03}

  cdn-2:
    paper: cdn
    place: Section 2, Table 1
    claim: Of the six methods in Table 1, the CDN is the most confident on MNIST.
    notes: [*our_baselines]
    test:
      experiment: cdn_mnist
      method: cdn
      metric: mmc
      minus: &table_baselines {method: [vmg, mnf, mcd, ensemble, kfac]}
      at_least: 0

  cdn-3:
    paper: cdn
    place: Section 2, Table 1
    claim: Of the six methods in Table 1, the CDN is the least confident on notMNIST.
    notes: [*our_baselines]
    test:
      {experiment: cdn_mnist, method: cdn, split: notmnist, metric: mmc, minus: *table_baselines, at_most: 0}

  cdn-4:
    paper: cdn
    place: Section 2, Table 1
    claim: Of the six methods in Table 1, the CDN tells MNIST from notMNIST best.
    notes: [*our_baselines]
    test:
      {experiment: cdn_mnist, method: cdn, split: notmnist, metric: auroc, minus: *table_baselines, at_least: 0}

  cdn-5:
    paper: cdn
    place: Section 2.1, Figure 1b
    claim: On notMNIST only the DPN is more uncertain than the CDN.
    notes:
      - &mean_entropy The paper shows the entropy's distribution. We compare its mean.
      - *our_baselines
    test: {experiment: cdn_mnist, method: cdn, split: notmnist, metric: entropy}
    parts:
      - {minus: *table_baselines, at_least: 0}
      - {minus: {method: dpn}, at_most: 0}

  cdn-6:
    paper: cdn
    place: Section 2.1, Figure 1a
    claim: On MNIST the DPN is the least accurate model and the least confident.
    notes: [*our_baselines]
    test:
      experiment: cdn_mnist
      method: dpn
      metric: [accuracy, mmc]
      minus: {method: [cdn, vmg, mnf, mcd, ensemble, kfac]}
      at_most: 0

  cdn-7:
    paper: cdn
    place: Section 2.2, Figure 1c
    claim: On MNIST the CDN is more accurate under attack than every other model.
    notes:
      - &two_attacks >-
        "authors" is the attack in the authors' code, which makes a new image for each predictive
        draw, from a gradient that can underflow; applying it to baselines other than MC dropout is
        ours. "fgsm" is the attack as the paper's text describes it: one image, and no underflow.
      - &our_pgd >-
        "pgd" is a stronger attack of our own. The paper reports only FGSM, so this reading tests
        how far the claim extends, not what the authors measured.
      - &averaged_eps A reading averages over eps unless its name says "each".
      - *our_baselines
    readings: &attack_readings
      authors: {attack: authors}
      fgsm: {attack: fgsm}
      pgd: {attack: pgd}
      authors at each eps:
        attack: authors
        each_eps: &each_radius [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
      fgsm at each eps: {attack: fgsm, each_eps: *each_radius}
    test:
      experiment: cdn_mnist
      method: cdn
      metric: accuracy
      eps: &every_attack [0.1, 1]
      # As in the paper, the attacked ensemble has had no adversarial training.
      minus: {method: &attacked_baselines [vmg, mnf, mcd, ensemble_plain, kfac, dpn]}
      at_least: 0

  cdn-8:
    paper: cdn
    place: Section 2.2, Figure 1d
    claim: On MNIST the CDN's entropy rises with the size of the perturbation.
    notes: [*two_attacks]
    readings: &two_protocols
      authors: {attack: authors}
      fgsm: {attack: fgsm}
    test: {experiment: cdn_mnist, method: cdn, metric: entropy, at_least: 0}
    parts:
      - {eps: &weak [0.1, 0.5], minus: {eps: [0, 0]}}
      - {eps: &strong [0.6, 1], minus: {eps: *weak}}

  cdn-9:
    paper: cdn
    place: Appendix D.1, Figure 3
    claim: With 10 training samples the ML objective does better than VIB.
    notes:
      - &two_tasks >-
        The paper says so of two tasks. Better means a higher mean entropy on notMNIST, or a
        higher accuracy under attack, which is the one in the authors' code unless fgsm is named.
    readings: &ood_or_attack
      out of distribution: {split: notmnist, metric: entropy}
      under attack: {metric: accuracy, attack: authors, eps: *every_attack}
      under fgsm: {metric: accuracy, attack: fgsm, eps: *every_attack}
    test: {experiment: cdn_mnist, method: cdn_ml10, minus: {method: cdn_vib10}, at_least: 0}

  cdn-10:
    paper: cdn
    place: Appendix D.1, Figure 3b
    claim: Training with 10 samples instead of one makes the CDN more uncertain on notMNIST.
    notes:
      - *mean_entropy
      - &same_lambda The paper gives no lambda for ML-10, so we keep the 1-sample model's.
    test:
      {experiment: cdn_mnist, method: cdn_ml10, split: notmnist, metric: entropy, minus: {method: cdn}, at_least: 0}

  cdn-11:
    paper: cdn
    place: Appendix D.1, Figure 3c
    claim: Trained with 10 samples, the CDN keeps an accuracy of about 0.8 under strong attacks.
    notes:
      - We take strong to start at eps 0.5, and allow 0.05 below the paper's value.
      - *same_lambda
      - *two_attacks
      - *our_pgd
      - *averaged_eps
    readings:
      authors: {attack: authors}
      fgsm: {attack: fgsm}
      pgd: {attack: pgd}
      authors at each eps: {attack: authors, each_eps: &each_strong_radius [0.5, 0.6, 0.7, 0.8, 0.9, 1]}
    test: {experiment: cdn_mnist, method: cdn_ml10, metric: accuracy, eps: [0.5, 1], at_least: 0.75}

  cdn-12:
    paper: cdn
    place: Appendix D.1
    claim: With lambda = 1, which makes it an ELBO, the VIB objective reaches no reasonable accuracy.
    notes: [The bound of 90% is ours.]
    test: {experiment: cdn_mnist, method: cdn_elbo10, metric: accuracy, at_most: 0.9}

  cdn-13:
    paper: cdn
    place: Appendix D.1, Figure 3
    claim: The VMG, whose weights do not depend on the input, does worse than the CDN.
    notes: [We compare models trained with equally many samples., *two_tasks, *our_baselines]
    readings: *ood_or_attack
    test: {experiment: cdn_mnist, at_most: 0}
    parts:
      - {method: vmg, minus: {method: cdn}}
      - {method: vmg10, minus: {method: cdn_ml10}}

  cdn-14:
    paper: cdn
    place: Appendix D.2, Figure 4
    claim: >-
      Under attacks of 10 and 20 samples the CDN is still more accurate than the other models are
      under an attack of one.
    notes:
      - &averaged_attacks >-
        The attacks of 10 and 20 samples follow the authors' code, which averages the perturbed
        images and not the gradients.
      - >-
        We have no FGSM of several samples that is free of that code's underflow, so two attacks
        stand in for one, with the baselines under one-pass fgsm. "fgsm" gives the CDN one pass too,
        which is kinder to it than the claim. "pgd" gives it our own stronger attack, which is harsher.
      - *averaged_eps
      - *our_baselines
    readings:
      authors: {}
      authors at each eps: {each_eps: *each_radius}
      fgsm: {attack: fgsm, minus: &baselines_under_fgsm {method: *attacked_baselines, attack: fgsm}}
      pgd: {attack: pgd, minus: *baselines_under_fgsm}
    test:
      experiment: cdn_mnist
      method: cdn
      metric: accuracy
      attack: [authors10, authors20]
      eps: *every_attack
      minus: {method: *attacked_baselines, attack: authors}
      at_least: 0

  cdn-15:
    paper: cdn
    place: Appendix D.2, Figure 4
    claim: It makes little difference to the CDN whether an attack uses 10 samples or 20.
    notes: [We take 0.05 in accuracy as little., *averaged_attacks]
    test:
      experiment: cdn_mnist
      method: cdn
      metric: accuracy
      attack: authors20
      eps: *every_attack
      minus: {attack: authors10}
      near: 0
      within: 0.05

  cdn-16:
    paper: cdn
    place: Appendix D.3, Figure 5, first row
    claim: On the cubic every model grows more uncertain beyond the data.
    notes:
      - *widening
      - *band_size
      - &our_toys >-
        Validation data chose the KL weight of the VMG, MNF and noisy K-FAC. The baselines' noise
        models are ours.
    readings:
      by rank: {metric: auroc_std, at_least: 0.75}
      by size: {metric: std, minus: {split: test}, at_least: 1.5}
    test: {experiment: cdn_cubic, method: [cdn, vmg, mnf, mcd, ensemble, kfac], split: ood}

  cdn-17:
    paper: cdn
    place: Appendix D.3
    claim: On the cubic the CDN's uncertainty beyond the data shrinks as training goes on.
    notes: ["We compare 10,000 steps with the 1,700 at which the authors stop."]
    test: {experiment: cdn_cubic, method: cdn_long, split: ood, metric: std, over: {method: cdn}, at_most: 1}

  cdn-18:
    paper: cdn
    place: Appendix D.3, Figure 5, second row
    claim: Only the CDN and the ensemble capture noise that depends on the input.
    notes:
      - &captured_noise >-
        The true noise is five times larger on one side. We take a model to capture that if its
        predictive STD, noise included, is twice as large there.
      - >-
        A band of the wrong width can pass that test, so "by size" also asks that the CDN's and the
        ensemble's STD be within a factor of 1.5 of the true 15 and 3.
      - *our_toys
    readings:
      by ratio: {}
      by size:
        parts:
          - {method: [cdn, ensemble], split: noisy_side, over: null, at_least: 10, at_most: 22.5}
          - {method: [cdn, ensemble], split: quiet_side, over: null, at_least: 2, at_most: 4.5}
    test: {experiment: cdn_hetero, split: noisy_side, metric: total_std, over: {split: quiet_side}}
    parts:
      - {method: [cdn, ensemble], at_least: 2}
      - {method: [vmg, mnf, mcd, kfac], at_most: 2}

  cdn-19:
    paper: cdn
    place: Appendix D.4, Figure 6
    claim: Trained on Fashion-MNIST, the CDN is competitive with the baselines out of distribution.
    notes:
      - >-
        We take an AUROC within 0.02 of the best baseline's as competitive. The readings are the
        sets that the authors' code tests on. The DPN is left out on MNIST, which it trains on.
      - *our_baselines
    readings:
      notMNIST: {split: notmnist}
      MNIST: {split: mnist, minus: *table_baselines}
      flipped images: {split: [flipped_horizontally, flipped_vertically]}
    test:
      experiment: cdn_fashion
      method: cdn
      metric: auroc
      minus: {method: [vmg, mnf, mcd, ensemble, kfac, dpn]}
      at_least: -0.02

  cdn-20:
    paper: cdn
    place: Appendix D.4, Figure 7
    claim: On Fashion-MNIST the CDN is the most accurate model under attack.
    notes:
      - *two_attacks
      - *our_pgd
      - *averaged_eps
      - The paper says so as the perturbation grows, so one reading starts at eps 0.5.
      - *our_baselines
    readings:
      <<: *attack_readings
      authors at each strong eps: {attack: authors, each_eps: *each_strong_radius}
    test:
      experiment: cdn_fashion
      method: cdn
      metric: accuracy
      eps: *every_attack
      minus: {method: *attacked_baselines}
      at_least: 0

  cdn-21:
    paper: cdn
    place: Appendix D.4, Figure 7
    claim: On Fashion-MNIST the DPN's entropy falls as the perturbation grows.
    notes: [*two_attacks, *our_baselines]
    readings: *two_protocols
    test:
      {experiment: cdn_fashion, method: dpn, metric: entropy, eps: *strong, minus: {eps: *weak}, at_most: 0}

  cdn-22:
    paper: cdn
    place: Appendix D.4, Figure 7
    claim: On Fashion-MNIST the CDN's entropy under attack is lower than the baselines'.
    notes:
      - We leave out the DPN, whose falling entropy the paper reports as an oddity.
      - *two_attacks
      - *our_baselines
    readings: *two_protocols
    test:
      experiment: cdn_fashion
      method: cdn
      metric: entropy
      eps: *every_attack
      minus: {method: [vmg, mnf, mcd, ensemble_plain, kfac]}
      at_most: 0

  cdn-23:
    paper: cdn
    place: Appendix D.2, Figure 4
    claim: Attacks of 10 and 20 samples lower the CDN's accuracy and its entropy.
    notes: [*averaged_attacks]
    test:
      experiment: cdn_mnist
      method: cdn
      metric: [accuracy, entropy]
      attack: [authors10, authors20]
      eps: *every_attack
      minus: {attack: authors}
      at_most: 0

  cdn-24:
    paper: cdn
    place: Appendix D.1, Figure 3c
    claim: Training with 10 samples also makes the VIB model more accurate under attack.
    notes: [With one sample VIB and ML are the same objective., *two_attacks]
    readings: *two_protocols
    test:
      experiment: cdn_mnist
      method: cdn_vib10
      metric: accuracy
      eps: *every_attack
      minus: {method: cdn}
      at_least: 0

  cdn-25:
    paper: cdn
    place: Appendix D.1, Figure 3a
    claim: Training with 10 samples makes the CDN slightly more uncertain on MNIST itself.
    notes:
      - We take up to a tenth of the largest possible entropy as slight.
      - *mean_entropy
      - *same_lambda
    test:
      {experiment: cdn_mnist, method: cdn_ml10, metric: entropy, minus: {method: cdn}, at_least: 0, at_most: 0.23}

  cdn-26:
    paper: cdn
    place: Appendix D.3, footnote 11
    claim: >-
      On the toys a CDN trained with one sample behaves like the VMG and noisy K-FAC, which the
      number of samples barely changes.
    notes:
      - >-
        We take behaving like them to be what the paper reports of them: the band widens beyond
        the cubic's data, and misses noise that depends on the input. Barely is a factor of 1.5 in
        the predictive STD.
      - >-
        A model can do both and still predict quite differently, so two readings compare it with
        them on test inputs. Alike is a coverage within 0.05, or an NLL within 0.405, which is that
        factor of 1.5 in the density.
      - *widening
      - *band_size
      - *captured_noise
      - *our_toys
    readings:
      by rank:
        parts: [{experiment: cdn_cubic, method: cdn_1, split: ood, metric: auroc_std, at_least: 0.75}]
      by size:
        parts:
          - {experiment: cdn_cubic, method: cdn_1, split: ood, metric: std, minus: {split: test}, at_least: 1.5}
      by NLL:
        parts: [{method: cdn_1, split: test, metric: nll, minus: {method: [vmg, kfac]}, near: 0, within: 0.405}]
      by coverage:
        parts: [{method: cdn_1, split: test, metric: coverage, minus: {method: [vmg, kfac]}, near: 0, within: 0.05}]
    test: {experiment: [cdn_cubic, cdn_hetero], split: [test, ood], metric: total_std}
    parts:
      - {experiment: cdn_hetero, method: cdn_1, split: noisy_side, over: {split: quiet_side}, at_most: 2}
      - {method: vmg_1, over: {method: vmg}, at_least: 0.667, at_most: 1.5}
      - {method: kfac_1, over: {method: kfac}, at_least: 0.667, at_most: 1.5}
