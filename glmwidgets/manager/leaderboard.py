"""Ranking models. Scores compare only on the same rows, target, weights and loss."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array
from glmwidgets.errors import counted
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.accuracy import observed
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.families.negative_binomial import NegativeBinomial

Models = Mapping[str, Explanation]


class Board(NamedTuple):
    """The scores of the models of one target, best first, and how they were made comparable."""

    table: pd.DataFrame
    ranked_by: str
    notes: list[str]


def leaderboard(models: Models, target_class: Any = None) -> pd.DataFrame:
    """Every model's metrics on the rows that it shares with the others of its target, best first.

    With several targets, ``target`` and ``rank`` come first. ``attrs`` has ``ranked_by``, the
    column that ranks each target's models, and ``notes``.
    """
    scored = {
        name: for_class(explanation, target_class)
        for name, explanation in models.items()
        if explanation.train.has_target
    }
    groups = _by_target(scored)
    boards = [_board(group) for group in groups.values()]
    tables = [board.table for board in boards]
    notes = [note for board in boards for note in board.notes]
    if len(groups) > 1:
        notes.append("Models are ranked apart where their targets or rows differ")
        for target, table in zip(groups, tables, strict=True):
            table.insert(0, "target", target)
            table.insert(1, "rank", range(1, len(table) + 1))
    result = pd.concat(tables) if tables else pd.DataFrame()
    unscored = [name for name in models if name not in scored]
    result = result.reindex([*result.index, *unscored]).rename_axis("model")
    result.attrs = {"ranked_by": [board.ranked_by for board in boards], "notes": notes}
    return result


def for_class(explanation: Explanation, label: Any) -> Explanation:
    """The explanation of a class, if the model has it."""
    return explanation.for_class(label) if label in explanation.output.classes else explanation


# Which models can be ranked together, and on which rows


def _by_target(models: Models) -> dict[str, dict[str, Explanation]]:
    """The models in groups that can be ranked, each under its target's name."""
    groups: dict[str, dict[str, Explanation]] = {}
    for name, explanation in models.items():
        for group in groups.values():
            if _can_rank([*group.values(), explanation]):
                group[name] = explanation
                break
        else:
            target = str(explanation.output.target)
            groups[f"{target} ({len(groups) + 1})" if target in groups else target] = {
                name: explanation
            }
    return groups


def _can_rank(models: list[Explanation]) -> bool:
    """Whether the models share rows with the same target values. A name proves nothing."""
    classifiers = [model for model in models if model.classes]
    if len(classifiers) < len(models) and any(m.classes != [0, 1] for m in classifiers):
        return False
    use_test = all(map(_has_test, models))
    return _shared_positions([model.split(use_test) for model in models]) is not None


def _has_test(model: Explanation) -> bool:
    return True in model.labelled_splits


def _shared_positions(splits: list[Split]) -> list[Array] | None:
    """Where in each split's preview the rows of all are; None if there are none, or targets differ."""
    previews, in_memory = [s.preview for s in splits], all(s.in_memory for s in splits)
    first = previews[0]
    # Rows in partitions can be neither picked nor weighted anew, so they must be alike already.
    if not in_memory and not all(
        np.array_equal(p.row_weights, first.row_weights) for p in previews
    ):
        return None
    labelled = [_with_labels(rows, previews) for rows in previews] if in_memory else previews
    index, same_length = labelled[0].table.index, len({len(split) for split in splits}) == 1
    if same_length and all(rows.table.index.equals(index) for rows in labelled):
        positions = [np.arange(len(first))] * len(splits)
    elif in_memory:
        unique = all(rows.table.index.is_unique for rows in labelled)
        labels = [rows.table.index if unique else _unique_labels(rows) for rows in labelled]
        shared = reduce(lambda kept, own: kept[kept.isin(own)], labels)
        positions = [own.get_indexer(shared) for own in labels]
    else:
        return None
    targets = [np.asarray(rows.y)[at] for rows, at in zip(previews, positions, strict=True)]
    if len(targets[0]) and all(_same_values(targets[0], other) for other in targets[1:]):
        return positions
    return None


def _with_labels(split: MemorySplit, others: list[MemorySplit]) -> MemorySplit:
    """The split whose index labels these rows.

    An array, or a frame whose index was reset, has only positions. Its rows are those of any split
    that has the same targets in the same order.
    """
    if not _is_only_numbered(split):
        return split
    for other in others:
        if len(other) == len(split) and not _is_only_numbered(other):
            if _same_values(np.asarray(split.y), np.asarray(other.y)):
                return other
    return split


def _is_only_numbered(split: MemorySplit) -> bool:
    return split.table.index.equals(pd.RangeIndex(len(split)))


def _unique_labels(split: MemorySplit) -> pd.Index:
    """A repeated label needs the row's position in the user's table to say which row it is."""
    origin = np.arange(len(split)) if split.origin is None else split.origin
    return pd.MultiIndex.from_arrays([split.table.index.to_flat_index(), origin])


def _same_values(first: Array, second: Array) -> bool:
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        return np.allclose(first, second, rtol=1e-6, atol=0)  # one may be in single precision
    return np.array_equal(first.astype(object), second.astype(object))


def _in_proportion(first: Array, second: Array) -> bool:
    """Whether two sets of weights give the same means."""
    return _same_values(first * second.sum(), second * first.sum())


def _comparable(splits: list[Split], name: str) -> tuple[list[Split], list[str]]:
    """The splits with the same rows and weights, and notes on what that took."""
    positions = _shared_positions(splits)
    notes: list[str] = []
    if positions is None:
        return splits, [f"{name} scores are on each model's own rows"]
    if not all(split.in_memory for split in splits):
        return splits, notes
    whole = [split.whole("Picking shared rows") for split in splits]
    if any(len(at) < len(split) for split, at in zip(whole, positions, strict=True)):
        notes.append(f"{name}: the {counted(len(positions[0]), 'row')} that all the models have")

    weights = [split.row_weights[at] for split, at in zip(whole, positions, strict=True)]
    given = [own for own, split in zip(weights, whole, strict=True) if split.has_weights]
    common = given[0] if given else weights[0]
    if not all(_in_proportion(common, own) for own in given):
        common = np.ones(len(common))
        notes.append(f"{name} scores are unweighted, as the models' weights differ")
    elif not all(_in_proportion(common, own) for own in weights):
        notes.append(f"{name} scores all use the weights that only some models were given")
    return [_rows_at(split, at, common) for split, at in zip(whole, positions, strict=True)], notes


def _rows_at(split: MemorySplit, positions: Array, weights: Array) -> Split:
    """Some of a split's rows with these weights; the split itself if that changes nothing."""
    if len(positions) == len(split) and np.array_equal(split.row_weights[positions], weights):
        return split
    assert split.y is not None
    return MemorySplit(split.table.take(positions), split.y.take(positions), weights)


# Scores


def _board(models: Models) -> Board:
    loss, family = _common_loss(list(models.values()))
    tested = {name: model for name, model in models.items() if _has_test(model)}
    train_name = "Train" if any(model.test is not None for model in models.values()) else "Data"
    rows: dict[str, dict[str, float]] = {name: {} for name in models}
    notes = []
    for use_test, split_name, members in [(False, train_name, models), (True, "Test", tested)]:
        if not members:
            continue
        splits, found = _comparable([m.split(use_test) for m in members.values()], split_name)
        notes += found
        for (name, model), split in zip(members.items(), splits, strict=True):
            for metric, value in _scores(model, use_test, split, loss, family).items():
                rows[name][f"{split_name} {metric}"] = value
    if 0 < len(tested) < len(models):
        notes.append("Some models have no test rows")
    ranked_by = f"{'Test' if len(tested) == len(models) else train_name} {loss}"
    table = pd.DataFrame(list(rows.values()), list(rows))
    return Board(table.sort_values(ranked_by, kind="stable"), ranked_by, notes)


def _common_loss(models: list[Explanation]) -> tuple[str, Family | None]:
    """A loss that is proper for every model, with its family if it is a deviance."""
    if all(model.classes for model in models):
        return "LogLoss", None
    families = [model.info.family for model in models]
    if families[0].is_squared_error or any(model.classes for model in models):
        return "MSE", None
    counts = [family for family in families if isinstance(family, NegativeBinomial)]
    if len(counts) == len(families):
        return "Deviance", replace(counts[0], theta=float(np.median([f.theta for f in counts])))
    if len({family.deviance_name for family in families}) > 1:
        return "MSE", None
    return "Deviance", families[0]


def _scores(
    model: Explanation, use_test: bool, split: Split, loss: str, family: Family | None
) -> dict[str, float]:
    if split is not model.split(use_test):
        model, use_test = Explanation(model.output, split), False
    scores = {
        f"D2 ({model.info.family.deviance_name})" if metric == "D2" else metric: value
        for metric, value in model.metrics(use_test).items()
    }
    if model.classes and loss == "MSE":  # beside a regression of the same 0s and 1s
        scores["MSE"] = scores["Brier"]
    if family is not None:
        scores["Deviance"] = _mean_deviance(model, split, family)
    return scores


def _mean_deviance(model: Explanation, split: Split, family: Family) -> float:
    output = model.output

    def mean(part: MemorySplit) -> Array:
        predicted = output.mean(output.scores(part.table))
        with np.errstate(all="ignore"):
            return np.array([part.mean(family.deviances(observed(output, part), predicted))])

    return float(split.average(mean)[0])
