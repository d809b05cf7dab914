"""Extremely randomised trees (Geurts et al. 2006), whose leaves keep their rows' targets.

A row's distribution is the mean of its leaves' histograms: over classes, or over narrow bins of
the target, which makes it a quantile regression forest (Meinshausen 2006).
"""

import numpy as np
from scipy import sparse

from uqflow.learning.learner import Arrays, Learner, Sample, class_summaries
from uqflow.learning.targets import Warp
from uqflow.metrics import quantiles
from uqflow.metrics.temperature import fit_temperature

TREES, TRIAL_TREES, GROVES = 120, 20, 5
"""The spread between groves, which are equal parts of the forest, is its doubt."""
LEAF_SIZES = (16, 6, 2)
MIN_FEATURES, BINS, GAPS, MAX_ROWS_PER_TREE, ROWS_AT_ONCE = 4, 200, 10, 10_000, 2000
FEW_ROWS = 20


class Forest(Learner):
    @property
    def holds_rows(self) -> str:
        return "the targets of single rows, in the leaves of its trees"

    def fit(self, sample: Sample) -> None:
        x, y = sample.x, sample.y
        largest = sample.largest_leaf
        sizes = [size for size in LEAF_SIZES if size <= largest]
        best_loss, leaf_size, temperature = np.inf, sizes[0], 1.0
        truth = np.concatenate([y[held] for _, held in sample.inner_splits()])
        for size in sizes:
            parts = []
            for train, held in sample.inner_splits():
                self._grow(x[train], y[train], TRIAL_TREES, size, sample.seed)
                parts.append(self.predict(x[held])["log_probs" if self.classes else "quantiles"])
            loss, trial_temperature = self._score(np.concatenate(parts), truth)
            if loss >= best_loss:
                break
            best_loss, leaf_size, temperature = loss, size, trial_temperature
        self._grow(x, y, TREES, leaf_size, sample.seed)
        self.state["temperature"] = np.array([temperature])

    def _score(self, predicted: np.ndarray, y: np.ndarray) -> tuple[float, float]:
        if not self.classes:
            return quantiles.crps(predicted, y).mean(), 1.0
        temperature = float(np.clip(fit_temperature(np.exp(predicted), y), 0.25, 4))
        log_probs = class_summaries(predicted[None] / temperature)["log_probs"]
        return -log_probs[np.arange(len(y)), y].mean(), temperature

    def _grow(self, x: np.ndarray, y: np.ndarray, trees: int, leaf_size: int, seed: int) -> None:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        values: np.ndarray
        if self.classes:
            kind, t, bins, values = (
                ExtraTreesClassifier,
                y,
                y,
                np.bincount(y, None, self.classes) + 1,
            )
        else:
            kind, t = ExtraTreesRegressor, Warp.fit(y).apply(y)
            # No bin spans one of the widest gaps, or its mean would be a value that never occurs.
            distinct = np.unique(y)
            gaps = distinct[np.diff(distinct).argsort()[-GAPS:]]
            edges = np.union1d(np.quantile(y, np.linspace(0, 1, BINS), method="lower"), gaps)
            bins = np.unique(np.searchsorted(edges, y), return_inverse=True)[1]
            values = np.bincount(bins, y) / np.bincount(bins)
        tried = max(min(x.shape[1], MIN_FEATURES), x.shape[1] // 2)
        forest = kind(trees, min_samples_leaf=leaf_size, max_features=tried, random_state=seed)
        if len(y) > MAX_ROWS_PER_TREE:
            forest.set_params(bootstrap=True, max_samples=MAX_ROWS_PER_TREE)
        grown = [each.tree_ for each in forest.fit(x, t).estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in grown)])
        samples = list(zip(grown, roots, forest.estimators_samples_, strict=False))
        leaves = np.concatenate([tree.apply(x[rows]) + root for tree, root, rows in samples])
        cells = leaves, np.concatenate([bins[rows] for _, _, rows in samples])
        histogram = sparse.csr_array(
            (1 / np.bincount(leaves)[leaves], cells), (roots[-1], len(values))
        )
        children = [
            np.c_[tree.children_left, tree.children_right] + root for tree, root, _ in samples
        ]
        self.state = {
            "roots": roots[:-1],
            "feature": np.concatenate([tree.feature for tree in grown]).astype(np.int32),
            "threshold": np.concatenate([tree.threshold for tree in grown]),
            "children": np.concatenate(children).astype(np.int32),
            "shares": histogram.data.astype(np.float32),
            "bins": histogram.indices.astype(np.int32),
            "starts": histogram.indptr.astype(np.int32),
            "values": values.astype(float),
            "temperature": np.ones(1),
        }

    def predict(self, x: np.ndarray) -> Arrays:
        parts = [
            self._summarize(_leaves(self.state, x[start : start + ROWS_AT_ONCE]))
            for start in range(0, len(x), ROWS_AT_ONCE)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _summarize(self, leaves: np.ndarray) -> Arrays:
        values, per_grove = self.state["values"], leaves.shape[1] // GROVES
        groves = _mean_histograms(self.state, leaves.reshape(-1, per_grove))
        groves = groves.reshape(len(leaves), GROVES, -1).swapaxes(0, 1)
        shares = groves.mean(0)
        if self.classes:
            # No class is impossible just because a row's leaves lack it.
            prior = values / values.sum() / (values.sum() ** 0.5 * GROVES)
            logits = np.log(groves + prior) / self.state["temperature"]
            pooled = class_summaries(np.log(shares + prior)[None] / self.state["temperature"])
            return class_summaries(logits) | {"log_probs": pooled["log_probs"]}
        below = shares.cumsum(1)
        found = (below[:, None, :-1] < quantiles.LEVELS[:, None]).sum(2)
        variance = np.sum(shares * (values - (shares @ values)[:, None]) ** 2, 1)
        # The trees of a grove are independent, so one tree varies that many times more.
        between = per_grove * (groves @ values).var(0)
        doubt = np.minimum(between / np.maximum(variance, np.finfo(float).tiny), 1)
        return {"quantiles": values[found], "doubt": doubt}


def _mean_histograms(state: Arrays, leaves: np.ndarray) -> np.ndarray:
    """Of each row of leaves, end to end."""
    visited, bins, share = leaves.ravel(), len(state["values"]), 1 / leaves.shape[1]
    if len(leaves) > FEW_ROWS * GROVES:
        parts = state["shares"].astype(float), state["bins"], state["starts"]
        histograms = sparse.csr_array(parts, (len(state["feature"]), bins))
        visits = np.full(len(visited), share), visited, np.arange(len(leaves) + 1) * leaves.shape[1]
        return (sparse.csr_array(visits, (len(leaves), histograms.shape[0])) @ histograms).toarray()
    # The same sums, without the time that it takes to set up a matrix of the whole forest.
    sizes = state["starts"][visited + 1] - (starts := state["starts"][visited])
    entries = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
    cells = (np.arange(len(leaves)) * bins).repeat(sizes.reshape(leaves.shape).sum(1))
    shares = state["shares"][entries].astype(float) * share
    return np.bincount(cells + state["bins"][entries], shares, len(leaves) * bins)


def _leaves(state: Arrays, x: np.ndarray) -> np.ndarray:
    """(rows, trees). scikit-learn's own trees could be saved only by pickle."""
    trees, children, cells = len(state["roots"]), state["children"].ravel(), x.ravel()
    nodes = np.tile(state["roots"], len(x))
    moving, here = np.arange(len(nodes)), nodes
    firsts = moving // trees * x.shape[1]
    while len(here):
        columns = state["feature"].take(here)
        # Setting finished rows aside takes longer than a step, so it waits until they are many.
        if 2 * np.count_nonzero(is_inner := columns >= 0) <= len(here):
            nodes[moving] = here
            moving, here, firsts = moving[is_inner], here[is_inner], firsts[is_inner]
            continue
        goes_right = cells.take(firsts + columns, mode="clip") > state["threshold"].take(here)
        here = np.where(is_inner, children.take(2 * here + goes_right), here)
    return nodes.reshape(len(x), trees)
