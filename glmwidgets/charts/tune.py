"""Frames of a penalty's path, and of a search."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from glmwidgets.charts.frames import GREY, INK, PALETTE, Axis, Layer, PlotFrame, TableFrame, span
from glmwidgets.charts.text import cell, number, plain_relation, shorten

NAMED, _DRAWN = 5, 60
_LONGEST_NAME = 40  # characters in the legend, which wraps


def _strength_axis(strengths: pd.Index) -> Axis:
    low, high = np.log10([strengths[0], strengths[-1]])
    powers = range(math.ceil(low), math.floor(high) + 1, 1 + int(high - low > 5))
    return Axis(
        "Penalty strength",
        low,
        high,
        {float(k): cell(10.0**k) if abs(k) < 4 else f"1e{k}".replace("-", "−") for k in powers},
    )


def _now(axis: Axis, strength: float) -> Layer:
    at = min(max(math.log10(strength), axis.low), axis.high) if strength else axis.low
    return Layer("line", [at, at], [0, 1], INK, 1.5, dashed=True, floor=True)


def path_frame(
    path: pd.DataFrame, strength: float, note: str, rank: bool = True, picked: Collection[str] = ()
) -> PlotFrame:
    """Each coefficient against the penalty, with a dashed line at ``strength``.

    The first few columns get a colour and a name: those that outlast the penalty, if told to
    ``rank``. Where some are ``picked``, only those do.
    """
    # Size without a penalty says little, since a spline's pieces can be large and cancel.
    sizes = path.abs().to_numpy()
    last_kept = np.where(sizes > 0, np.arange(len(path))[:, None], 0).max(axis=0)
    ranks = [-sizes[last_kept, np.arange(path.shape[1])], -last_kept] if rank else []
    is_picked = path.columns.isin(picked)
    order = np.lexsort([*ranks, ~is_picked])[:_DRAWN]
    named = min(NAMED, int(is_picked.sum()) or NAMED)
    lines, x = path.to_numpy().T[order], np.log10(path.index)
    axis, ends = _strength_axis(path.index), span(np.r_[lines.ravel(), 0])
    layers = {"others": Layer("line", np.tile(x, (len(lines[named:]), 1)), lines[named:], GREY, 1)}
    layers |= {f"line {at}": Layer("line", x, y, PALETTE[at]) for at, y in enumerate(lines[:named])}
    legend = dict(
        zip(
            shorten(list(map(plain_relation, path.columns[order[:named]])), _LONGEST_NAME),
            PALETTE,
            strict=False,
        )
    )
    layers["now"] = _now(axis, strength)
    return PlotFrame(
        "Coefficient path", note, axis, Axis("Scaled coefficient", *ends), layers, legend=legend
    )


def validation_frame(
    scores: pd.DataFrame, strength: float, best: float | None, loss: str, note: str
) -> PlotFrame:
    """The held-out loss against the penalty, give or take a standard error.

    Every strength takes a click, and the ``best``, if it is known, is marked.
    """
    x, y = np.log10(scores.index.to_numpy()), scores["loss"].to_numpy()
    error = scores["std_error"].fillna(0).to_numpy()
    axis, ends = _strength_axis(scores.index), span(np.r_[y - error, y + error])
    is_best = scores.index == best
    layers = {
        "band": Layer("area", np.r_[x, x[::-1]], np.r_[y - error, (y + error)[::-1]], opacity=0.18),
        "loss": Layer("line", x, y, size=2.5),
        "best": Layer("dots", x[is_best], y[is_best], PALETTE[1], 70),
        "now": _now(axis, strength),
    }
    legend = {}
    if best is not None:
        legend[f"best: {number(y[is_best][0], 4)} at strength {number(best)}"] = PALETTE[1]
    tips = [
        f"Strength {number(each)}: {loss.lower()} {number(value, 6)}. Click to use it"
        for each, value in scores["loss"].items()
    ]
    y_axis = Axis(loss, *ends)
    return PlotFrame("Cross-validated loss", note, axis, y_axis, layers, x.tolist(), tips, legend)


def trials_frame(trials: pd.DataFrame, subtitle: str) -> TableFrame:
    """A search's results, with a column for each setting."""
    settings = pd.DataFrame(
        [{k: _setting(v) for k, v in each.items()} for each in trials["settings"]], dtype=object
    )
    settings.columns = settings.columns.str.removeprefix("transforms__").str.removesuffix(
        "_regularization"
    )
    results = trials[["loss", "std_error"]]
    if trials["error"].any():
        results = results.assign(error=trials["error"])
    return TableFrame("Search", subtitle, pd.concat([settings, results], axis=1))


def _setting(value: object) -> object:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {each}" for name, each in value.items())
    return "none" if value is None else cell(value)


def change_phrases(changes: pd.DataFrame) -> list[str]:
    """A phrase for each row of `Tuner.changes`, such as ``age: none → spline``."""
    phrases = []
    for setting, column, before, now in changes.itertuples(index=False):
        if setting == "exclude":
            phrases.append(f"{column}: excluded")
            continue
        if setting == "monotone":
            words = {"1": "increasing", "-1": "decreasing"}
            phrases.append(f"{column}: {words.get(before, 'free')} → {words.get(now, 'free')}")
            continue
        subject = {"transforms": column, "reference": f"reference of {column}"}.get(
            setting, setting
        )
        if setting.endswith("_regularization"):
            before, now = cell(float(before), 3), cell(float(now), 3)
        unset = {"link": "default", "max_depth": "any"}.get(setting, "none")
        phrases.append(f"{subject}: {before or unset} → {now or unset}")
    return phrases
