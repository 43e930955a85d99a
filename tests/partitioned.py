"""Tables in partitions, and what it means for two explanations to be the same."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from notes import note
from tables import mixed, response

import glmwidgets as gw

FEATURES = ["age", "income", "city", "score", "member"]


def table(family, n=900):
    """The last rows alone have the first level, a gap, and the oldest person."""
    X, eta, random = mixed(n)
    X.loc[n - 40 :, "city"] = "Accra"
    X.loc[n - 1, "age"] = 99
    X.index = [f"row {at}" for at in range(n)]
    return X.assign(
        y=response(family, eta, random), w=random.integers(0, 4, n), time=random.uniform(1, 2, n)
    )


def partitioned(frame, shares=(0.3, 0.3, 0.35, 0.8)):
    """Uneven partitions, of which the second is empty."""
    cuts = [0, *(int(share * len(frame)) for share in shares), len(frame)]
    pieces = [frame.iloc[start:end] for start, end in pairwise(cuts)]
    return dd.from_delayed(list(map(dask.delayed, pieces)), meta=frame.iloc[:0])


def both(model, frame, columns=FEATURES, **keywords):
    """The explanation from partitions, and the one from memory."""
    return [
        gw.explain(model, each[columns], each.y, **keywords) for each in (partitioned(frame), frame)
    ]


def assert_same(first, second):
    pd.testing.assert_frame_equal(pd.DataFrame(first), pd.DataFrame(second), rtol=1e-8, atol=1e-8)


def assert_same_explanation(ours, theirs):
    for scale in (True, False):
        assert_same(
            *(
                ex.coefficients(scale).drop(columns=["statistic", "p_value"])
                for ex in (ours, theirs)
            )
        )
    assert_same(ours.importance(), theirs.importance())
    for at in (0, len(theirs.train) // 3, len(theirs.train) - 1):
        for flags in [(True, False, True), (False, False, False)]:
            first, second = (ex.local(at, *flags) for ex in (ours, theirs))
            assert_same(first.table.drop(columns="value"), second.table.drop(columns="value"))
            assert (first.label, first.actual) == (second.label, second.actual)
            assert first.values(ours.features) == pytest.approx(second.values(ours.features))
    first, second = ours.accuracy(), theirs.accuracy()
    if "AUC" in first:
        np.testing.assert_allclose(first.pop("AUC"), second.pop("AUC"), atol=1e-4)
    assert_same(first, second)
    assert_same(
        *(
            ex.summary().drop(["family", "link", "iterations"]).astype(float)
            for ex in (ours, theirs)
        )
    )
    assert ours.notes[:-1] == theirs.notes
    assert "use a sample" in note(ours, "partitions")
