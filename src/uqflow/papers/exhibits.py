"""Every figure and table: what it is called, and which results it reads."""

from dataclasses import dataclass, field
from typing import Literal

from uqflow.core.layout import Layout

HYBRID = ("hybrid_regression", "hybrid_circles", "hybrid_mnist")
IMAGES = ("cdn_mnist", "cdn_fashion")
TOYS = ("cdn_cubic", "cdn_hetero")
PROTOCOLS = ("authors", "fgsm", "pgd")


@dataclass(frozen=True)
class Exhibit:
    """A figure or a table. Its id is a target of the workflow."""

    make: str
    """The function that makes it from `Results`, as module:function under uqflow.papers."""
    caption: str
    experiments: tuple[str, ...]
    groups: tuple[str, ...] = ("comparison",)
    """The entries whose scores it reads."""
    attacked: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Groups of entries, and the attacks on them that it reads."""
    only_method: str | None = None
    study: Literal["lambda", "samplers"] | None = None
    """A study uses one seed."""
    metrics_alone: bool = False
    """It needs no curves, so it can reuse runs that were recorded without them."""

    @property
    def kind(self) -> Literal["figure", "table"]:
        return "figure" if self.make.startswith("figures.") else "table"

    def kept_files(self, layout: Layout, name: str) -> list[str]:
        """Those that a snapshot keeps: all of a table, and a picture with its description."""
        return layout.table(name) if self.kind == "table" else layout.figure(name)[1::2]


EXHIBITS = {
    "hybrid_fig1": Exhibit(
        "figures.hybrid:hybrid_fig1",
        "HybridBNN, Figure 1. Toy regression: the predictive STD in and out of distribution, and "
        "each method's mean with its band.",
        ("hybrid_regression",),
    ),
    "hybrid_fig2": Exhibit(
        "figures.hybrid:hybrid_fig2",
        "HybridBNN, Figure 2. Two circles: mean and STD maps, calibrated log-likelihood, STD in "
        "and out of distribution, and reliability.",
        ("hybrid_circles",),
    ),
    "hybrid_fig3": Exhibit(
        "figures.hybrid:hybrid_fig3",
        "HybridBNN, Figure 3. 128 MNIST images: the STD on test images and on noise, and "
        "reliability.",
        ("hybrid_mnist",),
    ),
    "hybrid_fig4": Exhibit(
        "figures.hybrid:hybrid_fig4",
        "HybridBNN, Figure 4. Two circles through the rounds of EM.",
        ("hybrid_circles",),
        only_method="hybrid",
    ),
    "hybrid_metrics": Exhibit(
        "tables.hybrid:hybrid_metrics",
        "The HybridBNN paper's experiments in numbers.",
        HYBRID,
    ),
    "hybrid_diagnostics": Exhibit(
        "tables.hybrid:hybrid_diagnostics",
        "HybridBNN's sampler: the last E-step of each run, and the worst of all its E-steps.",
        HYBRID,
        only_method="hybrid",
    ),
    "audit_sampler": Exhibit(
        "figures.hybrid_audits:audit_sampler",
        "The last E-step by the compiled sampler and by Pyro: each weight's posterior mean, STD "
        "and effective sample size.",
        HYBRID,
        only_method="hybrid",
        study="samplers",
    ),
    "audit_distance": Exhibit(
        "figures.hybrid_audits:audit_distance",
        "Two circles: the STD of logits and of probabilities against the distance from the data.",
        ("hybrid_circles",),
        ("comparison", "distance"),
    ),
    "cdn_table1": Exhibit(
        "tables.cdn:cdn_table1",
        "CDN, Table 1. Mean maximal confidence in and out of distribution, and AUROC, beside the "
        "paper's values.",
        ("cdn_mnist",),
        ("comparison", "table"),
        metrics_alone=True,
    ),
    "cdn_lambda": Exhibit(
        "tables.cdn:cdn_lambda",
        "The CDN's lambda: validation accuracy, and the values that Table 1 would then show.",
        IMAGES,
        (),
        study="lambda",
        metrics_alone=True,
    ),
    "cdn_fig1": Exhibit(
        "figures.cdn_images:cdn_fig1",
        "CDN, Figure 1. Entropy on test and OOD images, and accuracy and entropy under attack.",
        ("cdn_mnist",),
        # The legend gives the test accuracy of entries that are only attacked, too.
        ("comparison", "attacks"),
        {"attacks": ("authors",)},
    ),
    "cdn_fig2": Exhibit(
        "figures.cdn_diagram:cdn_fig2",
        "CDN, Figure 2. Probabilistic hypernetworks on an MLP with one hidden layer.",
        (),
    ),
    "cdn_fig3": Exhibit(
        "figures.cdn_images:cdn_fig3",
        "CDN, Figure 3. The ML and VIB objectives and the VMG, trained with 1 and 10 samples.",
        ("cdn_mnist",),
        ("objectives",),
        {"objectives": ("authors",)},
    ),
    "cdn_fig4": Exhibit(
        "figures.cdn_images:cdn_fig4",
        "CDN, Figure 4. The CDN under attacks that average 1, 10 and 20 samples.",
        ("cdn_mnist",),
        (),
        {"stronger_attacks": ("authors", "authors10", "authors20")},
        metrics_alone=True,
    ),
    "cdn_fig5": Exhibit(
        "figures.cdn_toys:cdn_fig5",
        "CDN, Figure 5. Toy regression with few points, and with noise that depends on the input.",
        TOYS,
    ),
    "cdn_toy_ablation": Exhibit(
        "figures.cdn_toys:cdn_toy_ablation",
        "The toy regressions after short and long training, and with 1 and 3 training samples.",
        TOYS,
        ("ablation",),
    ),
    "cdn_fig6": Exhibit(
        "figures.cdn_images:cdn_fig6",
        "CDN, Figure 6. Fashion-MNIST: entropy on test and OOD images.",
        ("cdn_fashion",),
    ),
    "cdn_fig7": Exhibit(
        "figures.cdn_images:cdn_fig7",
        "CDN, Figure 7. Fashion-MNIST: accuracy and entropy under attack.",
        ("cdn_fashion",),
        (),
        {"attacks": ("authors",)},
        metrics_alone=True,
    ),
    "audit_attacks": Exhibit(
        "figures.cdn_images:audit_attacks",
        "Every method under the authors' attack, FGSM as the paper describes it, and PGD.",
        IMAGES,
        (),
        {"attacks": PROTOCOLS, "audit": PROTOCOLS},
        metrics_alone=True,
    ),
    "beyond_methods": Exhibit(
        "tables.beyond:study_table",
        "Every method on MNIST against notMNIST, with one budget.",
        ("beyond_mnist",),
    ),
    "beyond_rotation": Exhibit(
        "figures.beyond:beyond_rotation",
        "Accuracy, calibration and entropy as MNIST's test images are rotated.",
        ("beyond_mnist", "beyond_lenet"),
    ),
    "beyond_layers": Exhibit(
        "tables.beyond:study_table",
        "HybridBNN with its first, its last or all of its layers stochastic.",
        ("beyond_stochastic",),
    ),
    "beyond_convolutions": Exhibit(
        "tables.beyond:study_table",
        "HybridBNN and its Gaussian-process form on LeNet-5.",
        ("beyond_lenet",),
    ),
}
