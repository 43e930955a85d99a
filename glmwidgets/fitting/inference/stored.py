"""Reading the fits that earlier releases pickled.

Format 1 gave the reason for having no standard errors as text, kept only the covariance, and
marked separation by the directions in which that covariance had lost its information.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.inference.undetermined import MIXES, Separation
from glmwidgets.fitting.inference.validity import Circumstances

FORMAT = 2
_ROUGHLY_ZERO = 1e-4  # format 1's directions come from where its solver stopped, and are inexact


def inference_from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """The state of an `Inference`. Under ``lost`` are the directions for `separation_from_format_1`."""
    state = dict(state)
    reason, covariance = state.pop("withheld") or "", state.pop("uncertainty")
    solution = state["solution"]
    state["circumstances"] = Circumstances(
        no_likelihood="Huber regression" if "Huber" in reason else None,
        penalised="penalised" in reason,
        saw_target=state["design"].saw_target,
        on_boundary="boundary" in reason,
        converged=solution.converged or solution.drift is not None,
    )
    state["notes"] = notes_from_format_1(state["notes"])
    state["information_root"] = None
    if covariance is not None:
        state["information_root"] = covariance.root / (np.sqrt(state["spread"]["dispersion"]) or 1)
        state["lost"] = vars(covariance)["drift"]
    return state


def notes_from_format_1(texts: Sequence[str]) -> list[Note]:
    """Notes were only text. Those that are not known by their first word get the code ``stored``."""
    codes = {"Overdispersion:": "overdispersion", "Aliased,": "aliased"}
    codes |= {"Complete": "separation", "Quasi-complete": "separation"}
    return [Note(codes.get(text.partition(" ")[0], "stored"), text) for text in texts]


def separation_from_format_1(design: Design, coef: Array, lost: Array | None) -> Separation | None:
    """The separation that some lost directions stand for."""
    if lost is None or not lost.any():
        return None
    width, predictors = coef.shape
    # Eliminate from the last coefficient backwards, so that each direction owns one of them.
    rest = list(lost[..., lost.any(axis=(0, 1))].transpose(2, 1, 0).reshape(-1, coef.size))
    found: dict[int, Array] = {}
    while rest:
        rest = [each / np.abs(each).max() for each in rest]
        owner = np.flatnonzero(np.abs(rest).max(axis=0) > _ROUGHLY_ZERO)[-1]
        pivot = rest.pop(int(np.abs(rest)[:, owner].argmax()))
        pivot = pivot / pivot[owner]
        rest = [each - each[owner] * pivot for each in rest]
        found = {at: each - each[owner] * pivot for at, each in found.items()} | {owner: pivot}
    flat = np.array([each / np.abs(each).max() for each in found.values()])
    flat[np.abs(flat) < _ROUGHLY_ZERO] = 0
    directions = flat.reshape(-1, predictors, width).transpose(2, 1, 0)
    which, columns = np.divmod(list(found), width)
    typical = 1e5 * np.random.default_rng(1).normal(size=(width, predictors, MIXES))
    terms = [frozenset(design.sources[at] if 0 not in columns else ()) for at in columns]
    return Separation.split(coef, directions, (columns, which), terms, typical)
