"""The settings for users' tables, which `uqflow compare` and the estimators share."""

from typing import Any

from uqflow.methods.options import MethodOptions

HIDDEN = (64, 64)
BATCH_SIZE = 128
LEARNING_RATE = 0.005
PATIENCE = 10
DRAWS = 100
MIN_STEPS, MAX_STEPS, EPOCHS = 2000, 20_000, 20
EM_ROUNDS = 40


def _trying(option: str, *values: float) -> list[dict[str, Any]]:
    return [{"options": {option: value}} for value in values]


# Three values of the setting that matters most, the default first. The ELBO's own weight on the KL
# is among them, but on few rows it often leaves the posterior at the prior.
CANDIDATES = {
    "vi": _trying("kl_weight", 0.1, 0.01, 1),
    "vmg": _trying("kl_weight", 0.1, 0.01, 1),
    "mnf": _trying("kl_weight", 0.1, 0.01, 1),
    "kfac": _trying("kl_weight", 0.1, 0.01, 1),
    "cdn": _trying("kl_weight", 1e-4, 1e-5, 1e-3),
    "mcd": _trying("dropout", 0.05, 0.01, 0.2),
    "ensemble": _trying("weight_decay", 1e-3, 1e-4, 1e-2),
    "map": _trying("weight_decay", 1e-3, 1e-4, 1e-2),
    "laplace": _trying("weight_decay", 1e-3, 1e-4, 1e-2),
    "swag": _trying("weight_decay", 1e-3, 1e-4, 1e-2),
    "sngp": _trying("length_scale", 2, 1, 4),
}
LEARNING_RATES = [{"training": {"learning_rate": LEARNING_RATE * f}} for f in (1, 1 / 3, 3)]


def default_steps(rows: int) -> int:
    return min(MAX_STEPS, max(MIN_STEPS, EPOCHS * rows // BATCH_SIZE))


def candidates(method: str) -> list[dict[str, Any]]:
    """Every method gets three. One that is not listed tries three learning rates."""
    return CANDIDATES.get(method, LEARNING_RATES)


def default_options(method: str, steps: int) -> dict[str, Any]:
    fixed: dict[str, dict[str, Any]] = {
        "hybrid": {"m_steps": max(1, steps // EM_ROUNDS), "warmup": 300},
        # Steps of 1% of the range suit images. On a table they blur a steep function.
        "ensemble": {"adversarial": 0},
        # Its source's Gamma(6, 6) keeps the noise from falling below about a fifth of the target's.
        "kfac": {"precision_prior": 0},
    }
    return fixed.get(method, {}) | candidates(method)[0].get("options", {})


def default_noise(options: type[MethodOptions]) -> str:
    return "input" if options.input_dependent_noise else "learned"
