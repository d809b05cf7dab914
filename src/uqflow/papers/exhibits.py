"""The papers' figures and tables: what each is called, and which results it reads."""

from uqflow.pipeline.config import BASELINES
from uqflow.pipeline.exhibits import Exhibit, Publication

HYBRID = ("hybrid_regression", "hybrid_circles", "hybrid_mnist")
IMAGES = ("cdn_mnist", "cdn_fashion")
TOYS = ("cdn_cubic", "cdn_hetero")
PROTOCOLS = ("authors", "fgsm", "pgd")
IN_OOD_TABLES = ("comparison", "table", BASELINES)

EXHIBITS = {
    "hybrid_fig1": Exhibit(
        "papers.figures.hybrid:hybrid_fig1",
        "HybridBNN, Figure 1: toy regression",
        "The predictive STD in and out of distribution, and each method's mean with its band.",
        ("hybrid_regression",),
    ),
    "hybrid_fig2": Exhibit(
        "papers.figures.hybrid:hybrid_fig2",
        "HybridBNN, Figure 2: two circles",
        "Mean and STD maps, calibrated log-likelihood, STD in "
        "and out of distribution, and reliability.",
        ("hybrid_circles",),
    ),
    "hybrid_fig2_logits": Exhibit(
        "papers.figures.hybrid:hybrid_fig2_logits",
        "Two circles: the STD of logits",
        "The STD maps and histograms of HybridBNN's Figure 2, taken over logits.",
        ("hybrid_circles",),
    ),
    "hybrid_fig3": Exhibit(
        "papers.figures.hybrid:hybrid_fig3",
        "HybridBNN, Figure 3: 128 MNIST images",
        "The STD on test images and on noise, and reliability.",
        ("hybrid_mnist",),
    ),
    "hybrid_fig3_logits": Exhibit(
        "papers.figures.hybrid:hybrid_fig3_logits",
        "128 MNIST images: the STD of logits",
        "The histograms of HybridBNN's Figure 3, taken over logits.",
        ("hybrid_mnist",),
    ),
    "hybrid_fig4": Exhibit(
        "papers.figures.hybrid:hybrid_fig4",
        "HybridBNN, Figure 4: the rounds of EM",
        "Two circles through the rounds of EM.",
        ("hybrid_circles",),
        only_method="hybrid",
    ),
    "hybrid_metrics": Exhibit(
        "papers.tables.hybrid:hybrid_metrics",
        "HybridBNN in numbers",
        "The HybridBNN paper's experiments in numbers.",
        HYBRID,
        IN_OOD_TABLES,
    ),
    "hybrid_diagnostics": Exhibit(
        "papers.tables.hybrid:hybrid_diagnostics",
        "HybridBNN's chains",
        "HybridBNN's sampler: the last E-step of each run, and the worst of all its E-steps.",
        HYBRID,
        only_method="hybrid",
    ),
    "audit_sampler": Exhibit(
        "papers.figures.hybrid_audits:audit_sampler",
        "Our sampler against Pyro",
        "The last E-step by the compiled sampler and by Pyro: each weight's posterior mean, STD "
        "and effective sample size.",
        HYBRID,
        only_method="hybrid",
        study="samplers",
    ),
    "audit_distance": Exhibit(
        "papers.figures.hybrid_audits:audit_distance",
        "Uncertainty far from the data",
        "Two circles: the STD of logits and of probabilities against the distance from the data.",
        ("hybrid_circles",),
        ("comparison", "distance"),
        is_main=True,
    ),
    "cdn_table1": Exhibit(
        "papers.tables.cdn:cdn_table1",
        "CDN, Table 1: OOD detection",
        "Mean maximal confidence in and out of distribution, and AUROC, beside the paper's values.",
        ("cdn_mnist",),
        IN_OOD_TABLES,
        is_main=True,
    ),
    "cdn_fashion_ood": Exhibit(
        "report.study_tables:results_table",
        "OOD detection on Fashion-MNIST",
        "Each method's scores on the test set, and its AUROC against each OOD set.",
        ("cdn_fashion",),
        IN_OOD_TABLES,
    ),
    "cdn_seeds": Exhibit(
        "papers.figures.cdn_images:cdn_seeds",
        "OOD detection, seed by seed",
        "Each seed's confidence on notMNIST and its AUROC, which Table 1 averages.",
        IMAGES,
        ("comparison", "table"),
    ),
    "cdn_lambda": Exhibit(
        "papers.tables.cdn:cdn_lambda",
        "The CDN's lambda",
        "The CDN's lambda: validation accuracy, and the values that Table 1 would then show.",
        IMAGES,
        (),
        study="lambda",
    ),
    "cdn_fig1": Exhibit(
        "papers.figures.cdn_images:cdn_fig1",
        "CDN, Figure 1: MNIST",
        "Entropy on test and OOD images, and accuracy and entropy under attack.",
        ("cdn_mnist",),
        # The legend gives the test accuracy of entries that are only attacked, too.
        ("comparison", "attacks"),
        {"attacks": ("authors",)},
        is_main=True,
    ),
    "cdn_fig2": Exhibit(
        "papers.figures.cdn_diagram:cdn_fig2",
        "CDN, Figure 2: the model",
        "Probabilistic hypernetworks on an MLP with one hidden layer.",
        (),
    ),
    "cdn_fig3": Exhibit(
        "papers.figures.cdn_images:cdn_fig3",
        "CDN, Figure 3: objectives",
        "The ML and VIB objectives and the VMG, trained with 1 and 10 samples.",
        ("cdn_mnist",),
        ("objectives",),
        {"objectives": ("authors",)},
    ),
    "cdn_fig4": Exhibit(
        "papers.figures.cdn_images:cdn_fig4",
        "CDN, Figure 4: stronger attacks",
        "The CDN under attacks that average 1, 10 and 20 samples.",
        ("cdn_mnist",),
        (),
        {"stronger_attacks": ("authors", "authors10", "authors20")},
    ),
    "cdn_fig5": Exhibit(
        "papers.figures.cdn_toys:cdn_fig5",
        "CDN, Figure 5: toy regression",
        "Toy regression with few points, and with noise that depends on the input.",
        TOYS,
    ),
    "cdn_fig5_noise": Exhibit(
        "papers.figures.cdn_toys:cdn_fig5_noise",
        "The CDN's toys, with and without noise",
        "The bands of the CDN's Figure 5, and what is left of them without observation noise.",
        TOYS,
    ),
    "cdn_toy_ablation": Exhibit(
        "papers.figures.cdn_toys:cdn_toy_ablation",
        "The CDN's toys, varied",
        "The toy regressions after short and long training, and with 1 and 3 training samples.",
        TOYS,
        ("ablation",),
    ),
    "cdn_fig6": Exhibit(
        "report.figures.study:entropy",
        "CDN, Figure 6: Fashion-MNIST",
        "Entropy on test and OOD images.",
        ("cdn_fashion",),
    ),
    "cdn_fig7": Exhibit(
        "papers.figures.cdn_images:cdn_fig7",
        "CDN, Figure 7: Fashion-MNIST under attack",
        "Accuracy and entropy under the authors' attack.",
        ("cdn_fashion",),
        (),
        {"attacks": ("authors",)},
    ),
    "audit_attacks": Exhibit(
        "papers.figures.cdn_images:audit_attacks",
        "Three attacks compared",
        "Every method under the authors' attack, FGSM as the paper describes it, and PGD.",
        IMAGES,
        (),
        {"attacks": PROTOCOLS, "audit": PROTOCOLS},
    ),
    "beyond_methods": Exhibit(
        "papers.tables.beyond:study_table",
        "Newer baselines",
        "Every method on MNIST against notMNIST.",
        ("beyond_mnist",),
        ("comparison", BASELINES),
    ),
    "beyond_near_ood": Exhibit(
        "papers.tables.beyond:each_ood_set",
        "Held-out digits",
        "Detection of digits that were left out of training, beside that of notMNIST's letters.",
        ("beyond_near",),
        ("comparison", BASELINES),
    ),
    "beyond_rotation": Exhibit(
        "papers.figures.beyond:beyond_rotation",
        "Rotated digits",
        "Accuracy, calibration and entropy as MNIST's test images are rotated.",
        ("beyond_mnist", "beyond_lenet"),
    ),
    "beyond_layers": Exhibit(
        "papers.tables.beyond:study_table",
        "Which layers are stochastic",
        "HybridBNN with its first, its last or all of its layers stochastic.",
        ("beyond_stochastic",),
        ("comparison", BASELINES),
    ),
    "beyond_convolutions": Exhibit(
        "papers.tables.beyond:study_table",
        "LeNet-5",
        "HybridBNN and its Gaussian-process form on LeNet-5.",
        ("beyond_lenet",),
        ("comparison", BASELINES),
    ),
}
STEPS = dict.fromkeys(IMAGES, 20_000) | dict.fromkeys(TOYS, 10_000)
PAPERS = Publication(EXHIBITS, STEPS)
"""The workflow adds the files of config/."""
