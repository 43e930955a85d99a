"""Tables of what goes on inside a tree model."""

from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.protocols import Node
from glmwidgets.data.table import Table
from glmwidgets.explanation.accuracy import losses, observed
from glmwidgets.explanation.workings import Workings

SAMPLE = 5000


def learning_curve(explanation: Workings) -> pd.DataFrame:
    """A booster's mean loss after each number of trees, on a seeded sample of each split."""
    output, columns = explanation.output, {}
    for use_test in explanation.labelled_splits:
        rows = explanation.split(use_test).sample(SAMPLE)
        y = observed(output, rows)
        stages = output.trees("stages").stages(rows.table)
        columns[explanation.split_name(use_test)] = {
            n: rows.mean(losses(output, y, s)) for n, s in stages
        }
    return pd.DataFrame(columns).rename_axis("trees").reset_index()


def decision_path(explanation: Workings, row: Table) -> pd.DataFrame:
    """A single tree's splits for one row, in the user's units, after a first line for the root."""
    nodes = explanation.output.trees("path").path(row)
    table = pd.DataFrame(
        [_condition(explanation, row, node) for node in nodes],
        columns=["column", "relation", "value"],
        dtype=object,
    )
    predictions = explanation.output.mean(np.array([node.scores for node in nodes]))
    return table.assign(prediction=predictions, share=[node.share for node in nodes])


def _condition(explanation: Workings, row: Table, node: Node) -> tuple[Any, str, Any]:
    """Which of a column's values go this row's way, found by trying them."""
    if node.margin is None:
        return None, "", None
    if node.feature is not None:
        feature = explanation.feature(node.feature)

        def margins(values: Any) -> Any:
            return node.margin(row.take([0] * len(values), {feature.name: values}))  # type: ignore[misc]

        if feature.levels is not None:
            same = margins(feature.levels) >= 0
            fewer = same if same.sum() <= len(same) / 2 or same.all() else ~same
            return (
                feature.name,
                "=" if fewer is same else "≠",
                [feature.levels[at] for at in np.flatnonzero(fewer)],
            )
        low, high = feature.range
        for _ in range(4):  # narrow in on where the side changes, whatever the transform
            points = np.linspace(low, high, 257)
            same = margins(pd.Series(points)) >= 0
            if len(changes := np.flatnonzero(np.diff(same))) != 1:
                break
            low, high = points[changes[0] : changes[0] + 2]
        else:
            edge = (low + high) / 2
            shown = float(f"{edge:.7g}")
            if feature.is_date:
                day = np.floor(edge) if feature.is_integer else edge
                [shown] = feature.as_values(np.array([day]))
            return feature.name, "≤" if same[0] else ">", shown
        if row.value(feature.name) is None:
            return feature.name, "=", [None]
        if same.all() and high - low == np.ptp(feature.range):
            return feature.name, "≠", [None]
    return node.name, ">" if node.above else "≤", node.threshold
