"""Saving a user's scikit-learn estimator by skops, and never by pickle."""

from typing import Any

from sklearn.base import BaseEstimator

from uqflow.core.errors import UqflowError
from uqflow.core.lazy import resolve
from uqflow.learning.learner import Arrays, as_bytes

TRUSTED = (
    *("sklearn.", "numpy.dtype", "numpy.random.", "scipy.", "lightgbm.", "xgboost."),
    *("collections.OrderedDict", "collections.defaultdict", "pandas.core.indexes."),
)
"""Types that may be loaded besides skops's own list and the estimators' classes."""


def stored(estimator: Any) -> Arrays:
    import skops.io

    try:
        content = skops.io.dumps(estimator)
        _loads(content)
    except Exception as error:  # skops raises whatever an object's own reduction does.
        raise UqflowError(
            f"{type(estimator).__name__} cannot be saved without pickle: {error} "
            "Write any function in it as a scikit-learn transformer in a module of its own."
        ) from error
    return {"estimator": as_bytes(content)}


def restored(state: Arrays) -> Any:
    return _loads(state["estimator"].tobytes())


def _loads(content: bytes) -> Any:
    import skops.io

    names = skops.io.get_untrusted_types(data=content)
    for name in names:
        if not name.startswith(TRUSTED):
            found = resolve(":".join(name.rsplit(".", 1)))
            if not (isinstance(found, type) and issubclass(found, BaseEstimator)):
                raise UqflowError(f"It holds {name}, which is not a scikit-learn estimator.")
    return skops.io.loads(content, trusted=names)
