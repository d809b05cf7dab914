"""The settings for users' tables, which `uqflow compare` and the estimators share.

They were chosen on a synthetic problem, Friedman's first with noise that depends on the input.
"""

from typing import Any

from uqflow.methods.options import MethodOptions

HIDDEN = (64, 64)
BATCH_SIZE = 128
LEARNING_RATE = 0.005
PATIENCE = 10
DRAWS = 100
MIN_STEPS, MAX_STEPS, EPOCHS = 2000, 20_000, 20
EM_ROUNDS, GP_EM_ROUNDS = 100, 5
GP_STEP_SHARE = 8
"""A Gaussian process fits before any step is taken, so it gets one in this many."""

PRIOR_PRECISIONS = (10, 1, 100)
# The ELBO's own weight, 1, often leaves the posterior at the prior when rows are few.
KL_WEIGHTS = (0.1, 0.01, 1)

# A CDN's own draws vary with the input, and a VMG's large start saturates a variance output.
ONE_NOISE_LEVEL = ("cdn", "vmg")

MAX_ROWS_TIMES_OUTPUTS = {"hybrid": 50_000, "hybrid_gp": 50_000}
"""Each NUTS step passes over all rows, so past this a method would take longer than the rest."""


def default_steps(rows: int) -> int:
    return min(MAX_STEPS, max(MIN_STEPS, EPOCHS * rows // BATCH_SIZE))


def candidates(method: str, rows: int) -> list[dict[str, Any]]:
    """Three values of the setting that matters most, the default first."""
    decays = tuple(precision / rows for precision in PRIOR_PRECISIONS)
    tuned: dict[str, tuple[str, tuple[float, ...]]] = {
        **dict.fromkeys(("vi", "vmg", "mnf", "kfac"), ("kl_weight", KL_WEIGHTS)),
        **dict.fromkeys(("ensemble", "map", "laplace", "swag"), ("weight_decay", decays)),
        "cdn": ("kl_weight", (1e-4, 1e-5, 1e-3)),
        "mcd": ("dropout", (0.05, 0.01, 0.2)),
        "sngp": ("length_scale", (2, 1, 4)),
    }
    if method not in tuned:
        return [{"training": {"learning_rate": LEARNING_RATE * f}} for f in (1, 1 / 3, 3)]
    option, values = tuned[method]
    return [{"options": {option: value}} for value in values]


def default_options(method: str, rows: int, steps: int) -> dict[str, Any]:
    fixed: dict[str, dict[str, Any]] = {
        "hybrid": {"m_steps": max(20, steps // EM_ROUNDS), "warmup": 300},
        "hybrid_gp": {
            "m_steps": max(20, steps // GP_STEP_SHARE // GP_EM_ROUNDS),
            "max_rounds": GP_EM_ROUNDS,
            "warmup": 50,
            "draws": 200,
        },
        # With one sample, the ML objective cannot learn a spread.
        "cdn": {"samples": 3, "hyper_hidden": 16},
        "mnf": {"flow_steps": 1},
        # Steps of 1% of the range suit images. On a table they blur a steep function.
        "ensemble": {"adversarial": 0},
        # Gamma(6, 6) would keep the noise above a fifth of the target's STD on 300 rows.
        "kfac": {"precision_prior": 0},
    }
    return fixed.get(method, {}) | candidates(method, rows)[0].get("options", {})


def default_noise(method: str, options: type[MethodOptions]) -> str:
    return "input" if options.input_dependent_noise and method not in ONE_NOISE_LEVEL else "learned"
