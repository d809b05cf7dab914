"""What a saved scikit-learn estimator may hold, besides what skops trusts by itself.

A file can have any of these called with arguments of its choice. So none may run other code, write
a file or reach the network.
"""

import importlib
from typing import Any

import numpy as np

from uqflow.core.lazy import resolve

KINDS = {
    "sklearn.base.BaseEstimator",
    "sklearn.gaussian_process.kernels.Kernel",
    "sklearn.metrics._dist_metrics.DistanceMetric",
    "sklearn.metrics._scorer._BaseScorer",
    "sklearn.model_selection._split.BaseCrossValidator",
    "sklearn.model_selection._split._RepeatedSplits",
    "sklearn.neural_network._stochastic_optimizers.BaseOptimizer",
    "sklearn._loss.link.BaseLink",
    "sklearn._loss.loss.BaseLoss",
    "scipy.sparse._base._spbase",
    "numpy.generic",
}
"""Classes that are trusted with their subclasses, a user's own among them."""
NAMES = {
    *("builtins.object", "builtins.range", "functools.partial", "numpy.dtype"),
    *("collections.OrderedDict", "collections.defaultdict"),
    *("lightgbm.basic.Booster", "xgboost.core.Booster"),
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    *("scipy.interpolate._bsplines.BSpline", "scipy.interpolate._bsplines._BSpline"),
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.cluster._bisect_k_means._BisectingTree",
    "sklearn.cluster._kmeans._kmeans_single_elkan",
    "sklearn.cluster._kmeans._kmeans_single_lloyd",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
}
FUNCTIONS = {
    "numpy": (
        *("asarray", "clip", "nan_to_num", "ravel", "reshape", "round", "squeeze"),
        *("max", "mean", "median", "min", "sum"),
    ),
    "scipy.special": ("log_softmax", "softmax"),
    "scipy.stats": ("boxcox", "rankdata", "yeojohnson", "zscore"),
}
"""Those that a pipeline may apply to its columns."""
ALL_FUNCTIONS_OF = (
    *("sklearn.feature_selection", "sklearn.metrics", "sklearn.preprocessing"),
    "scipy.spatial.distance",
)
"""Their public functions are scores, distances and scalings."""


def is_trusted(name: str) -> bool:
    found = resolve(":".join(name.rsplit(".", 1)))
    # skops trusts ufuncs too, but only under the names that this version of NumPy gives them.
    if name in NAMES or isinstance(found, np.ufunc):
        return True
    if isinstance(found, type):
        return any(f"{kind.__module__}.{kind.__name__}" in KINDS for kind in found.__mro__)
    return any(found is function for function in _functions())


def _functions() -> list[Any]:
    from sklearn.metrics.pairwise import distance_metrics, kernel_metrics

    public = FUNCTIONS | {name: importlib.import_module(name).__all__ for name in ALL_FUNCTIONS_OF}
    named = (resolve(f"{module}:{name}") for module, names in public.items() for name in names)
    return [*named, *distance_metrics().values(), *kernel_metrics().values()]
