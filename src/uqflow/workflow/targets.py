"""Every figure and table: what it is called, and which results it reads."""

from dataclasses import dataclass, field
from typing import Literal

HYBRID = ("hybrid_regression", "hybrid_circles", "hybrid_mnist")
IMAGES = ("cdn_mnist", "cdn_fashion")
TOYS = ("cdn_cubic", "cdn_hetero")
PROTOCOLS = ("authors", "fgsm", "pgd")


@dataclass(frozen=True)
class Target:
    """It is made by `make(results)` in the module uqflow.figures.<id> or uqflow.summaries.<id>."""

    kind: Literal["figure", "table"]
    caption: str
    experiments: tuple[str, ...]
    groups: tuple[str, ...] = ("comparison",)
    """The entries whose predictions and scores it reads."""
    attacked: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Groups of entries, and the attacks on them that it reads."""
    only_method: str | None = None
    study: Literal["lambda", "samplers"] | None = None
    """Studies use the first seed alone."""


TARGETS = {
    "hybrid_fig1": Target(
        "figure",
        "HybridBNN, Figure 1. Toy regression: the predictive STD in and out of distribution, and "
        "each method's mean with its band.",
        ("hybrid_regression",),
    ),
    "hybrid_fig2": Target(
        "figure",
        "HybridBNN, Figure 2. Two circles: mean and STD maps, calibrated log-likelihood, STD in "
        "and out of distribution, and reliability.",
        ("hybrid_circles",),
    ),
    "hybrid_fig3": Target(
        "figure",
        "HybridBNN, Figure 3. 128 MNIST images: the STD on test images and on noise, and "
        "reliability.",
        ("hybrid_mnist",),
    ),
    "hybrid_fig4": Target(
        "figure",
        "HybridBNN, Figure 4. Two circles through the rounds of EM.",
        ("hybrid_circles",),
        only_method="hybrid",
    ),
    "hybrid_metrics": Target("table", "The HybridBNN paper's experiments in numbers.", HYBRID),
    "hybrid_diagnostics": Target(
        "table",
        "HybridBNN's sampler: the last E-step of each run, and the worst of all its E-steps.",
        HYBRID,
        only_method="hybrid",
    ),
    "audit_sampler": Target(
        "figure",
        "The last E-step by the compiled sampler and by Pyro: each weight's posterior mean, STD "
        "and effective sample size.",
        HYBRID,
        only_method="hybrid",
        study="samplers",
    ),
    "audit_distance": Target(
        "figure",
        "Two circles: the STD of logits and of probabilities against the distance from the data.",
        ("hybrid_circles",),
        ("comparison", "distance"),
    ),
    "cdn_table1": Target(
        "table",
        "CDN, Table 1. Mean maximal confidence in and out of distribution, and AUROC, beside the "
        "paper's values.",
        ("cdn_mnist",),
        ("comparison", "table"),
    ),
    "cdn_lambda": Target(
        "table",
        "The CDN's lambda: validation accuracy, and the values that Table 1 would then show.",
        IMAGES,
        (),
        study="lambda",
    ),
    "cdn_fig1": Target(
        "figure",
        "CDN, Figure 1. Entropy on test and OOD images, and accuracy and entropy under attack.",
        ("cdn_mnist",),
        # The legend gives the test accuracy of entries that are only attacked, too.
        ("comparison", "attacks"),
        {"attacks": ("authors",)},
    ),
    "cdn_fig2": Target(
        "figure", "CDN, Figure 2. Probabilistic hypernetworks on an MLP with one hidden layer.", ()
    ),
    "cdn_fig3": Target(
        "figure",
        "CDN, Figure 3. The ML and VIB objectives and the VMG, trained with 1 and 10 samples.",
        ("cdn_mnist",),
        ("objectives",),
        {"objectives": ("authors",)},
    ),
    "cdn_fig4": Target(
        "figure",
        "CDN, Figure 4. The CDN under attacks that average 1, 10 and 20 samples.",
        ("cdn_mnist",),
        (),
        {"stronger_attacks": ("authors", "authors10", "authors20")},
    ),
    "cdn_fig5": Target(
        "figure",
        "CDN, Figure 5. Toy regression with few points, and with noise that depends on the input.",
        TOYS,
    ),
    "cdn_toy_ablation": Target(
        "figure",
        "The toy regressions after short and long training, and with 1 and 3 training samples.",
        TOYS,
        ("ablation",),
    ),
    "cdn_fig6": Target(
        "figure", "CDN, Figure 6. Fashion-MNIST: entropy on test and OOD images.", ("cdn_fashion",)
    ),
    "cdn_fig7": Target(
        "figure",
        "CDN, Figure 7. Fashion-MNIST: accuracy and entropy under attack.",
        ("cdn_fashion",),
        (),
        {"attacks": ("authors",)},
    ),
    "audit_attacks": Target(
        "figure",
        "Every method under the authors' attack, FGSM as the paper describes it, and PGD.",
        IMAGES,
        (),
        {"attacks": PROTOCOLS, "audit": PROTOCOLS},
    ),
    "beyond_methods": Target(
        "table", "Every method on MNIST against notMNIST, with one budget.", ("beyond_mnist",)
    ),
    "beyond_rotation": Target(
        "figure",
        "Accuracy, calibration and entropy as MNIST's test images are rotated.",
        ("beyond_mnist", "beyond_lenet"),
    ),
    "beyond_layers": Target(
        "table",
        "HybridBNN with its first, its last or all of its layers stochastic.",
        ("beyond_stochastic",),
    ),
    "beyond_convolutions": Target(
        "table", "HybridBNN and its Gaussian-process form on LeNet-5.", ("beyond_lenet",)
    ),
}
