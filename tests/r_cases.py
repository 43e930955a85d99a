"""The fits that r/reference.R stored, and what it means for an explanation to agree with one."""

import json
import pickle
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from partitioned import partitioned

import glmwidgets as gw
from glmwidgets.models import GLMClassifier, GLMRegressor

FOLDER = Path(__file__).parent / "r"
STORED = json.loads((FOLDER / "results.json").read_text("utf-8"))
ROUTES = ["unfitted", "fitted", "pickled", "dask"]
ROWS = STORED["rows"]  # whose predictions and influence are stored
CLASS_TARGETS = ("event", "above", "grade", "choice")


@dataclass(frozen=True)
class Case:
    """One fit: the keywords of `gw.glm` that ask for it, and what R found."""

    name: str
    table: str
    arguments: dict
    results: dict

    def __str__(self):
        return self.name

    def data(self):
        return pd.read_csv(FOLDER / f"{self.table}.csv")

    def fit(self, **changes):
        return gw.glm(**{"data": self.data(), **self.arguments, **changes})

    def keywords(self, *names):
        """Those of the named arguments that this case has."""
        return {name: self.arguments[name] for name in names if name in self.arguments}

    def estimator(self):
        """The same model as an unfitted estimator. The formula may have columns and `a * b`."""
        target, terms = self.arguments["formula"].split(" ~ ")
        settings = self.keywords("link", "exposure", "offset", "firth")
        if " * " in terms:
            settings["interactions"] = re.findall(r"(\w+) \* (\w+)", terms)
        family = self.arguments["family"]
        if family == "ordinal":
            return GLMClassifier(ordinal=True, **settings)
        if family in ("binomial", "multinomial") and target in CLASS_TARGETS:
            return GLMClassifier(**settings)
        return GLMRegressor(**self.keywords("family", "power"), **settings)

    def inputs(self, *extra_columns, on_dask=False):
        """X and y for the estimator. X also has any weights, exposure and offset."""
        target, terms = self.arguments["formula"].split(" ~ ")
        carried = self.keywords("weights", "exposure", "offset").values()
        columns = [*re.findall(r"\w+", terms), *carried, *extra_columns]
        frame = self.data()
        frame["y"] = frame.eval(target)
        if on_dask:
            frame = partitioned(frame)
        return frame[columns], frame["y"]

    def explain(self, route):
        """The explanation of the estimator, by one of ROUTES."""
        weights = self.arguments.get("weights")
        model = self.estimator()
        if route in ("fitted", "pickled"):
            model.fit(*self.inputs(), sample_weight=weights)
        if route == "pickled":
            model = pickle.loads(pickle.dumps(model))
        X, y = self.inputs(*self.keywords("cluster").values(), on_dask=route == "dask")
        inference = self.keywords("cov_type", "cluster", "conf_level")
        return gw.explain(model, X, y, sample_weight=weights, **inference)


def cases(topic, having="coefficients"):
    """The cases of one topic for which R gives that result."""
    found = [
        Case(stored["name"], stored["table"], stored["arguments"], stored)
        for stored in STORED["cases"]
        if stored["topic"] == topic and having in stored
    ]
    assert found, f"No {topic} case has {having}."
    return found


def named(topic, *names):
    by_name = {case.name: case for case in cases(topic)}
    return [by_name[name] for name in names]


def assert_close(ours, theirs, tolerance, name, floor=1e-3):
    """Relative to R's number, or to `floor` where R's is nearer to zero. NA must be NaN."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.shape == theirs.shape, name
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs), err_msg=name)
    errors = np.nan_to_num(np.abs(ours - theirs) / np.maximum(np.abs(theirs), floor))
    assert errors.max() <= tolerance, f"{name}: ours is {ours}, and R's is {theirs}"


def assert_columns(table, expected, tolerance):
    for column, values in expected.items():
        if column not in ("name", "term"):
            assert_close(table[column], values, tolerance, column)


def assert_coefficients(ex, case, tolerance):
    table = ex.coefficients().query("note != 'reference'")
    expected = case.results["coefficients"]
    assert list(table["note"] == "aliased") == [value is None for value in expected["estimate"]]
    assert_columns(table, expected, tolerance)


def assert_covariance(ex, case, tolerance):
    """Each entry is judged against the product of its two standard errors."""
    table, covariance = ex.coefficients(), ex.covariance()
    assert isinstance(covariance, pd.DataFrame)
    assert covariance.shape == (len(table), len(table))
    estimated = ~table["note"].isin(["reference", "aliased"]).to_numpy()
    ours = covariance.to_numpy()[np.ix_(estimated, estimated)]
    theirs = np.array(case.results["covariance"])
    scale = np.sqrt(np.outer(theirs.diagonal(), theirs.diagonal()))
    assert_close(ours / scale, theirs / scale, tolerance, "covariance", floor=1)


def assert_summary(ex, case, tolerance):
    assert_columns(ex.summary(), case.results["summary"], tolerance)


def assert_predictions(ex, case, tolerance):
    """The mean, or every class's probability, with its interval where R gives one."""
    if "classes" not in case.results:
        _assert_prediction(ex, case, case.results["predictions"], tolerance)
        return
    assert len(ex.classes) == len(case.results["classes"])
    for label, expected in zip(ex.classes, case.results["classes"].values(), strict=True):
        _assert_prediction(ex.for_class(label), case, expected, tolerance)


def _assert_prediction(ex, case, expected, tolerance):
    assert_close(ex.predict(case.data().iloc[ROWS]), expected["mean"], tolerance, "prediction")
    if "conf_low" in expected:
        intervals = [ex.local(position).interval for position in _positions(ex, case)]
        ends = np.transpose([expected["conf_low"], expected["conf_high"]])
        assert_close(intervals, ends, tolerance, "interval")


def _positions(ex, case):
    """The `sample_id` of each of ROWS. Rows with a missing value or zero weight have none."""
    kept = case.data().dropna(subset=list(ex.features))
    if "weights" in case.arguments:
        kept = kept[kept[case.arguments["weights"]] > 0]
    return [kept.index.get_loc(row) for row in ROWS]


def assert_influence(ex, case, tolerance):
    table = ex.influence().set_index("sample_id").loc[_positions(ex, case)]
    assert_columns(table, case.results["influence"], tolerance)


def assert_vif(ex, case, tolerance):
    assert_close(ex.vif()["vif"], case.results["vif"], tolerance, "vif")


def assert_tests(table, expected, tolerance):
    assert len(table) == len(expected["term"])
    assert_columns(table, expected, tolerance)


def assert_every_page_opens_and_saves(ui, folder):
    for page in ("Interpret", "Diagnose", "Compare", "Tune"):
        ui.show(page)
        errors = [panel.caption.error for panel in ui.screen.panels if panel.caption.error]
        assert not errors, f"{page}: {errors}"
    ui.save(folder / "report.html")
    assert "<svg" in (folder / "report.html").read_text("utf-8")
    ui.close()
