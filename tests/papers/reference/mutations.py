"""Edits that change recorded results, each as a file, its old text and the new."""

SCORING, CURVES = "metrics/scoring.py", "metrics/curves.py"
ATTACKS, STOPPING = "learning/attacks.py", "learning/training/stopping.py"

UNSEEN_IN_EIGHT_STEPS = {
    "accuracy under attack": (SCORING, 'attacked["labels"])', 'attacked["labels"] + 1)'),
    "double precision": (ATTACKS, ".float().softmax(-1)", ".double().softmax(-1)"),
    "calm iterations": (STOPPING, "CALM_ITERATIONS = 10", "CALM_ITERATIONS = 100"),
}
OTHERS = {
    "entropy under attack": (SCORING, "entropy(log_probs).mean()", "entropy(log_probs).max()"),
    "accuracy": (SCORING, "argmax(1) != y", "argmin(1) != y"),
    "brier": (SCORING, "y] + 1)", "y])"),
    "coverage": (SCORING, "COVERAGE_LEVEL = 0.9", "COVERAGE_LEVEL = 0.8"),
    "confidence": (SCORING, 'else -summaries["std"]', 'else -summaries["noise_std"]'),
    "the first repeats": (SCORING, "enumerate(halved)", "enumerate(list(halved)[1:])"),
    "risk": (CURVES, "np.argsort(doubt,", "np.argsort(-doubt,"),
    "histograms": (CURVES, "SMALLEST_STD = 48", "SMALLEST_STD = 40"),
    "entropy CDF": (CURVES, "CDF_POINTS = 201", "CDF_POINTS = 101"),
    "maps": (CURVES, '["log_probs"][:, 1]', '["log_probs"][:, 0]'),
    "R-hat": ("learning/sampling/chain.py", "r_hats(*draws).max()", "r_hats(*draws).min()"),
    "skill": ("metrics/skill.py", "1 - own / guessed", "guessed - own"),
    "convergence": ("learning/sampling/chain.py", ">= MIN_ESS", ">= 2 * MIN_ESS"),
    "FGSM underflows": (ATTACKS, "masked_fill(is_label.bool(), -torch.inf).", ""),
    "one more calm step": (STOPPING, ">= CALM_ITERATIONS", "> CALM_ITERATIONS"),
    "a wider tolerance": (STOPPING, "< tolerance else", "< 2 * tolerance else"),
    "only rises count": (STOPPING, "abs(loss - self.last_loss)", "(loss - self.last_loss)"),
    "calm is never reset": (STOPPING, "tolerance else 0", "tolerance else self.calm.item()"),
    "more patience": (STOPPING, ">= patience", "> patience"),
    "the last state is kept": (STOPPING, "self.model.load_state_dict(self.best)", "pass"),
}
