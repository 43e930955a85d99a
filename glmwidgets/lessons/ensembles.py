"""Many trees: boosting adds them up, and a forest averages them."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import ipywidgets
import numpy as np

from glmwidgets.charts.frames import BLUE, GREY, INK, ORANGE, Axis, Layer, PlotFrame, span
from glmwidgets.charts.text import number
from glmwidgets.data.inputs import as_table
from glmwidgets.data.table import Array
from glmwidgets.errors import counted
from glmwidgets.lessons.lesson import Lesson, Scene, slider
from glmwidgets.lessons.points import Points, column, given
from glmwidgets.models import DRFRegressor, TreeRegressor
from glmwidgets.models.trees import tree_columns

TREES, _FORESTS = 50, 10


def _halves(x: Any, y: Any) -> tuple[Points, Points]:
    if points := given(x, y):
        return points.halves()
    random = np.random.default_rng(4)
    x = np.r_[0, 10, random.uniform(0, 10, 378)]
    points = Points(x, 4 + 2 * np.sin(x) + 0.3 * x + random.normal(0, 0.7, len(x)))
    return points.take(slice(80)), points.take(slice(80, None))


class _Predictions(NamedTuple):
    """A row for each model: its curve, and its predictions for the training and test points."""

    curves: Array
    train: Array
    test: Array

    @classmethod
    def of(cls, rows: Any, train: Points) -> "_Predictions":
        """From predictions for `_everywhere`."""
        return cls(*np.split(np.array(rows), np.cumsum([len(train.grid), len(train.x)]), axis=1))


def _everywhere(train: Points, test: Points) -> Array:
    return np.r_[train.grid, train.x, test.x]


def boosting(x: Any = None, y: Any = None) -> Lesson:
    """Step through trees that each fit what the ones before left over.

    Parameters
    ----------
    x, y
        Your own feature and target. Half of the rows are kept for testing.
    """
    train, test = _halves(x, y)
    slow = {"continuous_update": False}
    controls = {
        "trees": ipywidgets.IntSlider(max=TREES, description="Trees"),
        "learning_rate": slider("Learning rate", [0.03, 0.1, 0.3, 0.5, 1.0], 0.3, **slow),
        "depth": ipywidgets.IntSlider(2, min=1, max=6, description="Depth", **slow),
        "subsample": slider("Subsample", [0.3, 0.5, 0.8, 1.0], 1.0, **slow),
    }

    @lru_cache(16)
    def stages(rate: float, depth: int, subsample: float) -> tuple[_Predictions, list[Array]]:
        """The model after each number of trees, and the rows that the next tree saw."""
        places, random = column(_everywhere(train, test)), np.random.default_rng(0)
        sums, seen = [np.full(len(places), train.y.mean())], []
        for _ in range(TREES + 1):
            residuals = replace(train, y=train.y - _Predictions.of(sums[-1:], train).train[0])
            seen.append(random.permutation(len(train.x)) < subsample * len(train.x))
            tree = residuals.take(seen[-1]).fit(TreeRegressor(depth))
            sums.append(sums[-1] + rate * tree.predict(places))
        return _Predictions.of(sums, train), seen

    def scene(trees: int, learning_rate: float, depth: int, subsample: float) -> Scene:
        model, seen = stages(learning_rate, depth, subsample)
        now, following = model.curves[trees : trees + 2]
        residuals = replace(train, y=train.y - model.train[trees])
        so_far = {"points": train.dots(), "model": Layer("line", train.grid, now, size=2.5)}
        left_over = {
            "zero": Layer("line", train.grid[[0, -1]], [0, 0], GREY, 1),
            "unseen": residuals.take(~seen[trees]).dots(opacity=0.2),
            "seen": residuals.take(seen[trees]).dots(),
            "tree": Layer("line", train.grid, (following - now) / learning_rate, ORANGE, 2.5),
        }
        counts, errors = (
            np.arange(TREES + 1),
            [train.error(model.train[:-1]), test.error(model.test[:-1])],
        )
        losses = {
            "train": Layer("line", counts, errors[0], BLUE, 2.5),
            "test": Layer("line", counts, errors[1], ORANGE, 2.5),
            "now": Layer("dots", [trees] * 2, [each[trees] for each in errors], INK, 60),
        }
        reach = np.abs(train.y - train.y.mean()).max()
        frames: list[Any] = [
            PlotFrame(
                f"The mean plus {counted(trees, 'tree')}", "", train.x_axis, train.y_axis, so_far
            ),
            PlotFrame(
                "The next tree fits the residuals",
                "It does not see the pale rows" if subsample < 1 else "",
                train.x_axis,
                Axis("Actual − predicted", *span([-reach, reach])),
                left_over,
            ),
            PlotFrame(
                "Error",
                "",
                Axis("Trees", 0, TREES),
                Axis("RMS error", *span(np.r_[0, *errors])),
                losses,
                legend={"training rows": BLUE, "test rows": ORANGE},
            ),
        ]
        sentence = (
            f"With {counted(trees, 'tree')}, the error is {number(errors[0][trees])} on training "
            f"rows and {number(errors[1][trees])} on test rows. The residuals point downhill on "
            f"the squared error, and the next step adds {learning_rate:.0%} of the tree that fits them."
        )
        numbers = {"train_error": errors[0][trees], "test_error": errors[1][trees]}
        return Scene(frames, sentence, numbers | {"train": train, "test": test})

    return Lesson("Boosting as gradient descent", controls, scene, train.remarks)


def forest(x: Any = None, y: Any = None) -> Lesson:
    """Average trees that each saw a bootstrap sample, and watch the variance fall.

    Parameters
    ----------
    x, y
        Your own feature and target. Half of the rows are kept for testing.
    """
    train, test = _halves(x, y)
    controls = {
        "trees": ipywidgets.IntSlider(min=1, max=TREES, description="Trees"),
        "depth": ipywidgets.IntSlider(
            6, min=1, max=10, description="Depth", continuous_update=False
        ),
    }
    counts = np.arange(1, TREES + 1)

    @lru_cache(4)
    def grown(depth: int) -> tuple[_Predictions, list[Array], Array]:
        """Each tree's predictions and sample, and the variance between forests of each size."""
        model = train.fit(DRFRegressor(TREES * _FORESTS, depth, max_leaf_nodes=None))
        places = tree_columns(model.design_, as_table(column(_everywhere(train, test))))
        each = _Predictions.of(
            [tree.predict(places) for tree in model.estimator_.estimators_], train
        )
        forests = (
            each.curves[: len(each.curves) // k * k].reshape(-1, k, len(train.grid)) for k in counts
        )
        variances = np.array([group.mean(axis=1).var(axis=0, ddof=1).mean() for group in forests])
        return each, model.estimator_.estimators_samples_[:TREES], variances

    def scene(trees: int, depth: int) -> Scene:
        each, samples, variances = grown(depth)
        times, curves = np.bincount(samples[trees - 1], minlength=len(train.x)), each.curves[:trees]
        latest = {
            "left out": train.take(times == 0).dots(opacity=0.25),
            "once": train.take(times == 1).dots(BLUE, 30),
            "more": train.take(times > 1).dots(BLUE, 90),
            "tree": Layer("line", train.grid, curves[-1], ORANGE, 2),
        }
        together = {
            "trees": Layer("line", np.tile(train.grid, (trees, 1)), curves, GREY, 0.5),
            "forest": Layer("line", train.grid, curves.mean(axis=0), size=3),
        }
        falling = {
            "theory": Layer("line", counts, variances[0] / counts, GREY, 1.5, dashed=True),
            "measured": Layer("line", counts, variances, size=2.5),
            "now": Layer("dots", [trees], [variances[trees - 1]], ORANGE, 110),
        }
        frames: list[Any] = [
            PlotFrame(
                f"Tree {trees} and its bootstrap sample",
                "Pale: left out · large: drawn twice or more",
                train.x_axis,
                train.y_axis,
                latest,
            ),
            PlotFrame(
                f"The average of {counted(trees, 'tree')}", "", train.x_axis, train.y_axis, together
            ),
            PlotFrame(
                "Variance between forests",
                "",
                Axis("Trees in each forest", 0, TREES),
                Axis("Variance", *span([0, *variances])),
                falling,
                legend={"measured": BLUE, "if independent": GREY},
            ),
        ]
        error, alone = test.error(each.test[:trees].mean(axis=0)), test.error(each.test).mean()
        sentence = (
            f"Tree {trees} never saw {np.mean(times == 0):.0%} of the rows. Forests of this size "
            f"have {variances[trees - 1] / (variances[0] or 1):.0%} of one tree's variance. This one "
            f"misses test rows by {number(error)}, and a typical tree by {number(alone)}."
        )
        numbers = {"variance": variances[trees - 1], "test_error": error, "times_drawn": times}
        return Scene(frames, sentence, numbers | {"train": train, "test": test})

    return Lesson("From one tree to a forest", controls, scene, train.remarks)
