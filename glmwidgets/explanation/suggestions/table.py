"""The table of what a linear model lacks: single columns first, then pairs, then the family."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, SparseTable
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation.output import Output
from glmwidgets.explanation.robust import ErrorOptions
from glmwidgets.explanation.suggestions import candidates, families, words
from glmwidgets.explanation.suggestions.candidates import Candidate, Kind
from glmwidgets.explanation.suggestions.joint import Joint
from glmwidgets.explanation.suggestions.pairs import lacking_pairs
from glmwidgets.explanation.suggestions.products import likeliest_products
from glmwidgets.explanation.suggestions.residuals import Residuals
from glmwidgets.explanation.suggestions.scope import Scope, scope_of
from glmwidgets.explanation.suggestions.score_tests import KINDS, Verdict
from glmwidgets.explanation.suggestions.selection import LEAST_SHARE, Selection, select
from glmwidgets.explanation.suggestions.words import Suggestion
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.inference.submodels import null_deviance
from glmwidgets.fitting.training import Target, as_problem

_LEAST_OF_DEVIANCE = 1e-4  # a smaller share of what the model leaves is not worth a term
_ROUNDING = 1e-10  # of the null deviance: a model that leaves less fits exactly
_CURVED = 0.2  # the share of a left-out column's gain that a line must miss, to call for a curve


def suggestion_table(
    output: Output, train: Split, unused: Sequence[Name] | None = None
) -> pd.DataFrame:
    """``change, columns, gain, p_value``, best first.

    ``unused`` are the columns that the model could be given; by default all that have no role.
    """
    model = output.linear("suggestions")
    assert isinstance(model, DesignAdapter)
    if not train.has_target:
        raise UnavailableError("Suggestions need the target. Pass y to explain() or explore().")
    if isinstance(train.preview.table, SparseTable):
        raise UnavailableError(
            "Suggestions need a DataFrame or an array, since a sparse matrix is used as it is."
        )
    options = _with_clusters(output.options, model, train)
    if unused is None:
        taken = {
            *model.features,
            *model.offset.columns,
            *options.columns,
            getattr(options.cluster, "name", None),
        }
        unused = [name for name in train.names if name not in taken]
    split = train.weighted()
    residuals = Residuals.of(model, options, split)
    null = null_deviance(
        as_problem(
            Design([], True, model.offset),
            _Modelled(model.family, model.classes, response=model.response),
            split,
        )
    )
    deviance = split.reduce(lambda rows: _deviance(residuals, rows))
    found = []
    if null > 0 and deviance > _ROUNDING * null:
        found = _suggestions(model, split, scope_of(model, split, unused), residuals, deviance)
    table = pd.DataFrame(found, columns=list(Suggestion._fields))
    table = table.astype({"change": object, "columns": object, "gain": float, "p_value": float})
    table["gain"] /= null
    return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def _with_clusters(options: ErrorOptions, model: DesignAdapter, train: Split) -> ErrorOptions:
    """With the cluster of each row that has weight: as given to us, or else to the model's library."""
    if not isinstance(train, MemorySplit):
        return options
    clusters, own = options.cluster, model.own_clusters
    if clusters is None and own is not None:
        if len(own) != len(train):
            raise UnavailableError(
                "The model's errors are clustered, and these are not the rows that it was fitted "
                "on. Explain it with its own rows, or pass cluster= to explain()."
            )
        clusters = pd.Series(own)
    return (
        options if clusters is None else replace(options, cluster=clusters[train.row_weights > 0])
    )


@dataclass(frozen=True)
class _Modelled(Target):
    """The target as any library's model has it."""

    response: Any = field(kw_only=True)

    def __call__(self, split: MemorySplit) -> Array:
        return self.response(split)


@np.errstate(all="ignore")
def _deviance(residuals: Residuals, rows: MemorySplit) -> float:
    deviances = residuals.model.family.row_deviances(*residuals(rows)[:2])
    return float(np.nansum(rows.row_weights * deviances))


def _suggestions(
    model: DesignAdapter, split: Split, scope: Scope, residuals: Residuals, deviance: float
) -> list[Suggestion]:
    amounts = families.amounts_of(model, split)
    has_identity_link = model.family.link_name == "identity"
    # Bonferroni's factors. A pair is tested as a product and on its cells; a family in two ways too.
    singles = KINDS * (len(scope.curves) + len(scope.banded) + len(scope.left_out))
    pairs = 2 * KINDS * scope.pair_count
    rivals: dict[Kind, float] = {"curve": singles, "banded": singles, "left out": singles}
    rivals |= {"product": pairs, "link": 2 * KINDS}

    own = candidates.own_blocks(model, split)
    # A penalty holds the model's own terms back, which would bend its residuals.
    alone = Joint(split, own)
    if (step := alone.step(alone.summed(residuals))).drop > step.by_chance:
        residuals = alone.settled(residuals, step).residuals
    contenders = candidates.single_columns(split, scope, residuals)
    own = own + candidates.missed_lines(model, split, own, contenders)
    contenders += likeliest_products(split, scope, residuals)
    if amounts is not None and has_identity_link:
        contenders.append(candidates.log_link(model, amounts.mean))
    selection = select(split, own, contenders, residuals, rivals)
    found = {c: _described(c, each) for c, each in selection.verdicts.items() if c.kind != "banded"}
    link = next((found.pop(c) for c in list(found) if c.kind == "link"), None)
    terms = {each.columns: each for each in found.values()}
    residuals = selection.residuals
    if scope.pair_count:
        terms, residuals = _with_pairs(terms, split, scope, selection, pairs)

    gains = [each.gain for each in (*terms.values(), *filter(None, [link]))]
    least = max(_LEAST_OF_DEVIANCE * deviance, LEAST_SHARE * max(gains, default=0))
    family = None
    if amounts is not None and has_identity_link:
        link = link if link is not None and link.gain > least else None
        family = families.for_gaussian(split, residuals, amounts, link, selection.link_gain)
    elif amounts is not None:
        family = families.for_poisson(split, residuals, amounts, sum(gains))
    worthwhile = [each for each in terms.values() if each.gain > least]
    return [*(_with_its_curves(each, worthwhile) for each in worthwhile), *filter(None, [family])]


def _with_its_curves(term: Suggestion, terms: list[Suggestion]) -> Suggestion:
    """A pair comes with a curve in each column, so it gains what those would that rank below it."""
    if len(term.columns) == 2:
        curves = [each.gain for each in terms if each.change in map(words.curve, term.columns)]
        for gain in sorted(curves):
            if gain < term.gain:
                term = term._replace(gain=term.gain + gain)
    return term


def _described(candidate: Candidate, found: Verdict) -> Suggestion:
    if candidate.kind == "curve":
        change = words.curve(*candidate.columns)
    elif candidate.kind == "left out":
        change = words.addition(candidate.columns[0], found.gains[1:].sum() > _CURVED * found.gain)
    elif candidate.kind == "product":
        change = words.pair(*candidate.columns)
    else:
        change = words.family("gaussian")
    return Suggestion(change, candidate.columns, found.gain, found.p_value)


def _with_pairs(
    terms: dict[tuple[Name, ...], Suggestion],
    split: Split,
    scope: Scope,
    selection: Selection,
    rivals: float,
) -> tuple[dict[tuple[Name, ...], Suggestion], Residuals]:
    """A pair that was found as a product gains whatever more its cells show."""
    pairs, residuals = lacking_pairs(split, scope, selection, rivals)
    terms = dict(terms)
    for pair, (gain, p_value) in pairs.items():
        begun = terms.get(pair, Suggestion(words.pair(*pair), pair, 0.0, 1.0))
        terms[pair] = begun._replace(gain=begun.gain + gain, p_value=min(begun.p_value, p_value))
    return terms, residuals
