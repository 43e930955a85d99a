"""A model with its rows: every table that the charts show."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.dates import outward
from glmwidgets.data.identifiers import set_aside_notes
from glmwidgets.data.inputs import by_partition
from glmwidgets.data.notes import Note, merged
from glmwidgets.data.oddities import column_notes
from glmwidgets.data.table import Array, Edits, Name
from glmwidgets.errors import SettingError, choose, counted
from glmwidgets.explanation import accuracy, coefficients, diagnostics, inside, whatif
from glmwidgets.explanation.averages import pairs
from glmwidgets.explanation.averages.tables import Everyone
from glmwidgets.explanation.counterfactual import counterfactuals
from glmwidgets.explanation.local import Local
from glmwidgets.explanation.robust import REPLACED_NOTES
from glmwidgets.explanation.suggestions.table import suggestion_table
from glmwidgets.explanation.totals import total_notes
from glmwidgets.explanation.words import word_effects
from glmwidgets.explanation.workings import Workings
from glmwidgets.fitting.design import joined

_MAX_COUNTERFACTUALS = 1000


class Explanation(Workings):
    """What a model learned, and why it made each prediction. Made by `explain` or `glm`.

    Every model is a sum on its link scale:
    ``link(prediction) = baseline + offset + one contribution per term``.
    """

    def __dir__(self) -> list[str]:
        """Tab completion offers what the manual lists, and leaves out the `Workings`."""
        listed = {*vars(Explanation), "features", "classes", "target_class"}
        return [name for name in super().__dir__() if name in listed or name.startswith("_")]

    def for_class(self, label: Any) -> "Explanation":
        """The same explanation for another class."""
        output = self.output.for_class(label)
        if output.label == self.target_class:
            return self
        return self._once(
            ("class", output.position), lambda: Explanation(output, self.train, self.test)
        )

    @cached_property
    def notes(self) -> list[Note]:
        """Plain sentences on anything the reader must know."""
        notes = [*self.train.notes, *set_aside_notes(self.set_aside)]
        if self.test is not None:
            notes += [note.on_test_rows() for note in self.test.notes]
        notes += total_notes(self) + accuracy.threshold_notes(self.output)
        notes += self._adapter.notes(self.train, self.test)
        if self.output.robust is not None:
            notes = [note for note in notes if note.code not in REPLACED_NOTES]
            notes += self.output.robust.notes
        elif self.output.options.is_robust:
            text = "Trees have no standard errors, so cov_type and cluster do not give them any."
            notes.append(Note("no_errors", text))
        columns = [name for name in self.features if name not in self._adapter.texts]
        notes += column_notes(self.train, self.test, columns, self._adapter.is_foreign)
        if self._adapter.is_linear and not (
            self.ranking().shares.any() or self.ranking().is_separated
        ):
            notes.append(
                Note(
                    "constant_prediction",
                    "The model predicts the same for every row, so every importance is zero.",
                )
            )
        notes += [
            Note(
                "offset_in_term",
                f"Column {name!r} is in both the offset and a term; its coefficient leaves the offset out.",
                [name],
            )
            for name in self._adapter.offset.columns
            if name in self.features
        ]
        if not all(self.split(test).in_memory for test in {False, self.test is not None}):
            notes.append(
                Note(
                    "partitions",
                    "The rows are in partitions. Residuals, bins, ROC curves, correlations, histograms "
                    "and any tree or permutation importance use a sample of them"
                    + (", and AUC is approximate." if self.classes else "."),
                )
            )
        return merged(notes)

    @by_partition
    def predict(self, frame: Any) -> Array:
        """The mean response or, for a classifier, the probability of the explained class."""
        return self.output.mean(self._adapter.scores(self._table(frame)))

    # The sum

    @by_partition
    def contributions(self, frame: Any, centered: bool = True) -> pd.DataFrame:
        """Each term's contribution to each row's link; if centred, relative to the training mean."""
        table, terms = self._table(frame), self._terms(centered)
        place = {name: at for at, name in enumerate(self.features)}
        order = sorted(
            range(len(terms.terms)),
            key=lambda at: (len(terms.terms[at]), [place[n] for n in terms.terms[at]]),
        )
        labels = pd.Index([joined(list(terms.terms[at])) for at in order], tupleize_cols=False)
        return (
            pd.DataFrame(terms.values(table), table.index, copy=False)
            .take(order, axis=1)
            .set_axis(labels, axis=1)
        )

    def baseline(self, centered: bool = True) -> float:
        """What the contributions are added to: the average link or, uncentred, the intercept."""
        return self._terms(centered).baseline + self.output.constant

    def importance(self, use_test: bool = False, method: str = "variance") -> pd.DataFrame:
        """``term, importance``, largest first.

        Parameters
        ----------
        method
            ``"variance"``: each term's share of the variance of the centred contributions; for
            trees, over a seeded sample of ``table.attrs["rows"]`` rows.
            ``"t"``: the square root of its Wald chi-square. ``"permutation"``: the rise in mean
            deviance or log loss when the column is shuffled.
        """
        choose("method", method, ["variance", "t", "permutation"])
        if method == "variance":
            ranking = self.ranking(use_test)
            terms = [joined(list(term)) for term in ranking.terms]
            shares = np.nan if ranking.is_separated else ranking.shares
            table = pd.DataFrame({"term": terms, "importance": shares})
            table.attrs["rows"] = ranking.rows
            return table
        if method == "t":
            sizes = coefficients.wald_importance(self.output, self._coefficients(False))
        else:
            sizes = accuracy.permutation_importance(self.output, self.split(use_test))
        sizes = sizes.sort_values(ascending=False, kind="stable")
        return pd.DataFrame({"term": sizes.index, "importance": sizes.to_numpy()})

    # One row

    def local(
        self,
        sample_id: int = 0,
        centered: bool = True,
        use_test: bool = False,
        original_scale: bool = True,
        edits: Edits | None = None,
    ) -> Local:
        """Why the model made one prediction. ``edits`` maps columns to what-if values."""
        row = self.row(sample_id, use_test, edits)
        return self.locals(row, [sample_id], centered, use_test, original_scale)[0]

    def effect(
        self, feature: Name, sample_id: int = 0, use_test: bool = False, edits: Edits | None = None
    ) -> pd.DataFrame:
        """One row with one feature swept over its range or levels.

        ``effect`` is the feature's whole centred effect on the link, interactions included.
        ``conf_low``, ``conf_high`` and ``slope`` (per unit) are those of ``prediction``.
        """
        row, column = self.row(sample_id, use_test, edits), self.feature(feature)
        curve = whatif.curves(self.output, row, column)[0]
        swept = row.take([0] * len(curve.values), {feature: curve.values})
        local = self.local(sample_id, True, use_test, True, edits)
        own = [feature in term for term in local.terms]
        effect = curve.link - local.link + local.effects[own].sum()
        if curve.link_separated.any():
            effect[~self._terms(True).finite(swept)[:, own].all(axis=1)] = np.nan
        return pd.DataFrame(
            {
                "value": column.as_series(curve.values),
                "effect": effect,
                "prediction": curve.prediction,
                "conf_low": curve.band[:, 0],
                "conf_high": curve.band[:, 1],
                "slope": whatif.slopes(self.output, swept, column)[:, 1],
            }
        )

    def words(
        self, feature: Name, sample_id: int = 0, use_test: bool = False, edits: Edits | None = None
    ) -> pd.DataFrame:
        """``word, effect, prediction`` for one row's text, largest absolute effect first.

        ``effect`` is how much lower the link would be without the word, and ``prediction`` is the
        one without it.
        """
        row = self.row(sample_id, use_test, edits)
        return word_effects(self.output, row, self.feature(feature))

    def counterfactual(
        self,
        sample_id: int,
        target: float,
        use_test: bool = False,
        edits: Edits | None = None,
        features: Sequence[Name] | None = None,
    ) -> pd.DataFrame:
        """For each feature, the nearest value in its observed range that alone reaches ``target``.

        Returns ``feature, current, value, prediction``, smallest change first. ``value`` and
        ``prediction`` are NaN for a feature that cannot reach it.
        """
        if not isinstance(target, Real) or not np.isfinite(target):
            raise SettingError(f"The target prediction must be a finite number; got {target!r}.")
        if self.classes and not 0 <= target <= 1:
            raise SettingError(f"The target is a probability, from 0 to 1; got {target!r}.")
        names = self.features if features is None else features
        if len(names) > _MAX_COUNTERFACTUALS:
            raise SettingError(
                f"At most {_MAX_COUNTERFACTUALS:,} features can be searched at once, and there are "
                f"{len(names):,}. Choose some with features=[...]."
            )
        row = self.row(sample_id, use_test, edits)
        return counterfactuals(self.output, row, [self.feature(n) for n in names], float(target))

    def interaction(
        self,
        first: Name,
        second: Name,
        sample_id: int = 0,
        use_test: bool = False,
        edits: Edits | None = None,
    ) -> pd.DataFrame:
        """One row with two features swept: ``first, second, effect, prediction, rows``.

        ``effect`` is the pair's own centred term on the link; for trees, what is left of the row's
        link once each feature's own part is taken out. ``rows`` are those nearest to the cell.
        """
        row, features = self.row(sample_id, use_test, edits), map(self.feature, (first, second))
        return pairs.interaction(
            self.output, self.centred_terms, row, self.split(use_test), *features
        )

    # Everyone

    def average_effects(
        self,
        features: Any = None,
        by: Name | None = None,
        scale: str = "difference",
        use_test: bool = False,
    ) -> pd.DataFrame:
        """What each feature does to the prediction, averaged over the rows.

        A number gets its mean slope, and each level is compared with the reference. For trees, bins
        and ratios, half a standard deviation above each row is compared with half below.

        Parameters
        ----------
        features
            A column or a list of them; by default all.
        by
            A column whose levels or quarters are averaged apart.
        scale
            ``"difference"``, or the ``"ratio"`` or ``"odds_ratio"`` of the two averages.
        """
        return Everyone.of(self, use_test).effects(features, by, scale)

    def average_predictions(
        self, feature: Name, values: Any = None, by: Name | None = None, use_test: bool = False
    ) -> pd.DataFrame:
        """The average prediction with every row set to each value: the partial dependence."""
        return Everyone.of(self, use_test).predictions(feature, values, by)

    def contrast(
        self,
        start: Edits,
        end: Edits,
        by: Name | None = None,
        scale: str = "difference",
        use_test: bool = False,
    ) -> pd.DataFrame:
        """How the average prediction changes from one set of edits of every row to another.

        ``{}`` leaves the rows as they are. ``by`` and ``scale`` are as in `average_effects`.
        """
        return Everyone.of(self, use_test).contrast(start, end, by, scale)

    def pairwise(self, feature: Name, scale: str = "difference") -> pd.DataFrame:
        """The `contrast` from ``first`` to ``second`` for each pair of levels, with Holm's p-values."""
        return Everyone.of(self).pairwise(feature, scale)

    # The whole model

    def coefficients(self, original_scale: bool = True) -> pd.DataFrame:
        """Estimates with standard errors, tests and Wald intervals, where those are valid.

        With ``original_scale=False`` they are per unit of the estimator's own ``scale``, or per
        standard deviation. Multinomial coefficients are against the first class.
        """
        return self.labelled_coefficients(original_scale).drop(
            columns=coefficients.INTERNAL_COLUMNS
        )

    def covariance(self, original_scale: bool = True) -> pd.DataFrame:
        """The covariance of the estimates, with a row and a column for each of `coefficients`."""
        return coefficients.covariance_table(self.output, self._coefficients(original_scale))

    def accuracy(self) -> pd.DataFrame:
        """Weighted metrics in the rows Train, Test and Gap (test minus train)."""
        splits = self.labelled_splits
        table = pd.DataFrame(
            [self.metrics(test) for test in splits], [self.split_name(t) for t in splits]
        )
        if len(splits) == 2:
            table.loc["Gap"] = table.loc["Test"] - table.loc["Train"]
        return table

    def summary(self) -> pd.Series:
        """The family, link, deviances, dispersion and AIC of the fit, as R reports them."""
        model = self.output.linear("a deviance summary")
        head = {"family": model.family_name, "link": model.family.link_name}
        figures = head | model.family.parameters | model.statistics()
        return pd.Series(figures, dtype=object, name=self.output.event)

    def anova(self, type: int | str = 2) -> pd.DataFrame:
        """A test per term: F if the dispersion is estimated, otherwise likelihood-ratio chi-square.

        ``type=2`` tests each term after all that do not contain it; ``type=1`` or
        ``"sequential"`` tests each after those before it. With robust or clustered errors, or
        Firth's fit, the tests are Wald's, and have no deviance.
        """
        choose("type", type, [2, "II", 1, "I", "sequential"])
        model, sequential = self.output.linear("tests of terms"), type not in (2, "II")
        if self.output.has_wald_tests:
            table = coefficients.wald_tests(self.output, self._coefficients(True), sequential)
        else:
            table = model.anova(sequential)
        return table.assign(p_value=table["p_value"].mask(table["term"].isin(model.chosen_terms)))

    def vif(self) -> pd.DataFrame:
        """``term, vif, df, adjusted``: the generalised VIF, and its root ``1 / (2 df)``."""
        return coefficients.vif_table(self.output, self._coefficients(True), self.train)

    def residuals(self, use_test: bool = False) -> pd.DataFrame:
        """``sample_id, prediction, actual, residual, deviance_residual`` for every row."""
        rows, ids = self.split(use_test).sampled
        return diagnostics.residuals(self.output, rows, self.scores(use_test)).assign(sample_id=ids)

    def binned(
        self, feature: Name | None = None, use_test: bool = False, bins: int = 20
    ) -> pd.DataFrame:
        """Mean ``actual`` and ``prediction`` by bins of a feature; with none, the calibration.

        With an exposure column, both are per unit of it.
        """
        table = self.bins(feature, use_test, bins)
        if feature is not None and (column := self.feature(feature)).is_date:
            table["value"] = column.as_series(table["value"].tolist())
        return table

    def roc(self, use_test: bool = False) -> pd.DataFrame:
        """``false_positive_rate, true_positive_rate, threshold`` for the explained class."""
        return diagnostics.roc(self.output, self.split(use_test).sampled[0], self.scores(use_test))

    def suggestions(self) -> pd.DataFrame:
        """``change, columns, gain, p_value``: what a linear model lacks, best first.

        A change is a curve, a pair, a column that the model leaves out, or another family. ``gain``
        is the expected rise in D2, and the p-values allow for the number of candidates. Only the
        training rows are used, and the table is empty for a model that lacks nothing.
        """
        return self._once(
            ("suggestions",), lambda: suggestion_table(self.output, self.train)
        ).copy()

    def influence(self) -> pd.DataFrame:
        """``sample_id, leverage, cooks_distance`` of the training rows, most influential first."""
        return diagnostics.influence(self.output, self.train, self.scores())

    def correlations(self) -> pd.DataFrame:
        """Pairs among the 100 most important numeric features, most correlated first."""
        names = (term[0] for term in self.ranking(wait=False).terms if len(term) == 1)
        numeric = islice((name for name in names if self.feature(name).levels is None), 100)
        return diagnostics.correlations(self.train, list(numeric))

    def learning_curve(self) -> pd.DataFrame:
        """For boosting: the mean loss on each split by number of ``trees``."""
        return self._once("learning curve", lambda: inside.learning_curve(self)).copy()

    def decision_path(
        self, sample_id: int = 0, use_test: bool = False, edits: Edits | None = None
    ) -> pd.DataFrame:
        """For a single tree: ``column, relation, value, prediction, share`` for each node of a row."""
        table = inside.decision_path(self, self.row(sample_id, use_test, edits))
        return table.assign(value=pd.Series(list(map(outward, table["value"])), dtype=object))

    def __repr__(self) -> str:
        rows, features = counted(len(self.train), "row"), counted(len(self.features), "feature")
        head = f"Explanation of {self.output.response_name}: {self.description}, {rows}, {features}"
        return "\n".join([head, *(f"- {note}" for note in self.notes)])
