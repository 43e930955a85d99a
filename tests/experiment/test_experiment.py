import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import glmwidgets as gw
from glmwidgets.errors import SettingError
from glmwidgets.experiment import data, experiment
from glmwidgets.models import GLMClassifier, GLMRegressor
from glmwidgets.widgets.tune.controls import TunePanel

RUNS = "bike_unpenalised bike_ridge bike_lasso bike_elastic_net taiwan_unpenalised taiwan_ridge taiwan_elastic_net"


@pytest.fixture(autouse=True)
def shown(monkeypatch):
    displayed = []
    for module in (data, experiment):
        monkeypatch.setattr(module, "display", displayed.append)
    yield displayed
    for widget in displayed:
        getattr(widget, "close", list)()


@pytest.mark.parametrize("run", RUNS.split())
def test_pimls_results(shared, downloads, run):
    piml = json.loads((shared / "reference" / "piml" / f"{run}.json").read_text())
    exp, regression = gw.Experiment(), piml["task_type"] == "regression"
    exp.data_loader(data=piml["dataset"], silent=True)
    exp.data_summary(feature_exclude=piml["feature_exclude"], silent=True)
    exp.data_prepare(target=piml["target"], task_type=piml["task_type"], silent=True)
    estimator = GLMRegressor if regression else GLMClassifier
    exp.model_train(estimator(piml["l1_regularization"], piml["l2_regularization"]), name="GLM")
    # PiML reports Bike Sharing on a target scaled by 975, and stops most of its solvers early.
    unit, close = (
        975 if regression else 1,
        1e-8 if run in ("bike_unpenalised", "bike_ridge") else 1.5e-2,
    )

    def table_of(show, **flags):
        return exp.model_interpret(model="GLM", show=show, return_data=True, **flags).data

    ex = exp.explore().manager.explanation
    assert list(ex.train.table.index[:20]) == piml["train_rows_head"]
    assert list(ex.test.table.index[:20]) == piml["test_rows_head"]
    coefficients = table_of("glm_coef_table")["Coefficient"] / unit
    np.testing.assert_allclose(coefficients, list(piml["coefficients"].values()), atol=close)
    assert (ex.baseline(centered=False) - regression) / unit == pytest.approx(
        piml["intercept"], abs=close
    )
    table = exp.model_diagnose(model="GLM", show="accuracy_table", return_data=True).data
    table = table / pd.Series({"MSE": unit**2, "MAE": unit}).reindex(table.columns, fill_value=1)
    np.testing.assert_allclose(table, pd.DataFrame(piml["accuracy"]).T, atol=max(close / 5, 1.1e-4))
    headline = {
        "bike_unpenalised": ("R2", [0.3467, 0.3593]),
        "taiwan_unpenalised": ("AUC", [0.7375, 0.7356]),
    }
    if run in headline:
        assert list(table[headline[run][0]][:2].round(4)) == headline[run][1]
    for split, expected in piml["importance"].items():
        shares = table_of("global_fi", use_test=split == "test").set_index("Feature Name")[
            "Importance"
        ]
        assert shares.to_dict() == pytest.approx(expected, abs=close)
    for row in piml["local"]:
        flags = {key: row[key] for key in ("sample_id", "centered", "use_test")}
        effects = table_of("local_fi", **flags).set_index("Feature Name")["Effect"] / unit
        assert effects.to_dict() == pytest.approx(row["effects"], abs=close)


@pytest.fixture
def exp():
    exp = gw.Experiment()
    exp.data_loader("Diabetes", silent=True)
    exp.data_prepare(silent=True)
    exp.model_train(GLMRegressor(), name="GLM")
    return exp


@pytest.mark.parametrize("show", ["glm_coef_plot", "glm_coef_table", "global_fi", "local_fi", None])
def test_each_call_displays_once_and_returns_nothing(exp, shown, show):
    assert exp.model_interpret(model="GLM", show=show, figsize=(5, 4)) is None
    assert len(shown) == 1


def test_the_coefficient_plot_shows_numbers_or_one_features_levels(exp):
    numbers = exp.model_interpret("GLM", "glm_coef_plot", return_data=True)
    assert list(numbers.data) == ["Feature Name", "Coefficient"]
    assert len(numbers.data) == len(numbers.figure.children[-1].canvas.bar_figure.bars.y) == 9
    levels = exp.model_interpret("GLM", "glm_coef_plot", uni_feature="sex", return_data=True)
    assert list(levels.data["Feature Name"]) == ["sex = group 1", "sex = group 2"]
    levels.figure.manager.feature = None
    assert len(levels.figure.children[-1].canvas.bar_figure.bars.y) == 9


def test_few_values_mean_categorical_unless_told_otherwise():
    frame = pd.DataFrame({"few": [1, 2, 3] * 4, "many": range(12), "y": np.arange(12.0) ** 2})
    for types, names in [
        ({}, ["few = 1", "few = 2", "few = 3", "many"]),
        ({"few": "numerical"}, ["few", "many"]),
    ]:
        exp = gw.Experiment()
        exp.data_loader(frame)
        exp.data_summary(feature_type=types)
        exp.data_prepare()
        exp.model_train(GLMRegressor())
        assert (
            list(exp.model_interpret(show="glm_coef_table", return_data=True).data["Feature Name"])
            == names
        )


def test_given_rows_weights_and_missing_targets():
    frame = pd.DataFrame({"x": range(8), "y": [0, 1, 2, 9, 4, 5, None, 7]})
    exp = gw.Experiment()
    exp.data_loader(frame)
    exp.data_prepare(train_idx=[0, 1, 2, 3, 4, 6], sample_weight=[1, 1, 1, 0, 1, 1, 1, 1])
    exp.model_train(GLMRegressor(), name="GLM")
    assert exp.get_model("GLM").coef_ == pytest.approx([1])
    ex = exp.explore().manager.explanation
    assert list(ex.test.table.index) == [5, 7]
    assert "Dropped 1 row with no value for 'y'." in ex.notes


def test_other_models_join_an_open_explorer(exp):
    ui, frame = exp.explore(), gw.load("Diabetes")
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough"), Ridge()
    )
    exp.model_train(pipeline, name="trained")
    assert not hasattr(pipeline[-1], "coef_")
    exp.register(pipeline.fit(frame.iloc[:, :-1], frame["progression"]), "mine")
    assert exp.get_model("mine") is pipeline
    assert exp.get_model_list() == list(ui.toolbar.model.options) == ["GLM", "trained", "mine"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda exp: gw.Experiment().data_prepare(), "Call data_loader"),
        (
            lambda exp: (exp.data_loader("Wine"), exp.model_train(GLMClassifier())),
            "Call data_prepare",
        ),
        (lambda exp: (exp.data_prepare(test_ratio=0.5), exp.model_interpret()), "Call model_train"),
        (lambda exp: exp.data_loader("Bikes"), "'BikeSharing', 'TaiwanCredit'"),
        (lambda exp: exp.data_summary(feature_exclude=["bim"]), "'age', 'sex', 'bmi'"),
        (lambda exp: exp.data_prepare(target="y"), "'progression'"),
        (lambda exp: exp.data_prepare(train_idx=[0, 1], test_idx=[1]), "in both"),
        (lambda exp: exp.model_train(GLMClassifier()), "does not do regression"),
        (lambda exp: exp.model_diagnose("GBM"), "Choose from: 'GLM'"),
        (lambda exp: exp.model_interpret("GLM", "shap"), "'global_fi', 'local_fi'"),
        (lambda exp: exp.model_interpret("GLM", "glm_coef_plot", uni_feature="bim"), "'bmi'"),
    ],
)
def test_errors_list_the_valid_choices(exp, call, message):
    with pytest.raises(SettingError, match=message):
        call(exp)


@pytest.mark.parametrize(
    ("show", "column"),
    [
        ("accuracy_residual", "residual"),
        ("accuracy_plot", "actual"),
        ("accuracy_binned", "rows"),
        ("vif", "vif"),
        ("anova", "p_value"),
        ("influence", "leverage"),
        (None, "R2"),
    ],
)
def test_each_diagnosis_is_a_view_and_a_table(exp, shown, show, column):
    result = exp.model_diagnose("GLM", show, return_data=True)
    assert shown == [result.figure]
    assert result.data[column].notna().all()
    assert not any(panel.caption.error for panel in result.figure.screen.panels)


def test_tune_and_compare(exp):
    found = exp.model_tune("GLM", parameters={"l2_regularization": [1e6, 1]}, name="tuned").data
    assert found["settings"][0] == {"l2_regularization": 1}
    assert exp.get_model("tuned").l2_regularization == 1
    assert exp.get_model("GLM").l2_regularization == 0
    assert set(exp.get_leaderboard().index) == {"GLM", "tuned"}
    assert list(exp.model_compare(["tuned", "GLM"], "global_fi", return_data=True).data) == [
        "tuned",
        "GLM",
    ]
    assert set(
        exp.model_compare(show="effect", show_feature="sex", return_data=True).data["value"]
    ) == {"group 1", "group 2"}
    manager = exp.explore().manager
    manager.add("kept", gw.Tuner(manager.explanation).explanation())
    assert exp.get_model_list() == ["GLM", "tuned", "kept"]


def tune_panel(ui):
    return next(panel for panel in ui.show("Tune").screen.panels if isinstance(panel, TunePanel))


def test_a_draft_kept_from_a_comparison_joins_the_experiment(exp, shown):
    exp.model_train(GLMRegressor(0, 1), name="ridge")
    explorer = exp.explore()
    exp.model_compare(["GLM"])
    panel = tune_panel(shown[-1])
    panel.tuner.change(exclude=["age"])
    panel.name.value = "ridge"
    panel.keep.click()
    assert "already a model named 'ridge'" in panel.caption.error
    assert list(panel.manager.models) == ["GLM"]
    panel.name.value = "ageless"
    panel.keep.click()
    assert exp.get_model_list() == list(explorer.manager.models) == ["GLM", "ridge", "ageless"]
    assert "age" not in exp.get_model("ageless").features_
    exp.data_prepare(test_ratio=0.5, silent=True)
    panel.name.value = "of the old rows"
    panel.keep.click()
    assert exp.get_model_list() == []


def test_a_tuned_model_has_no_p_values(exp):
    exp.model_tune("GLM", parameters={"transforms__bmi": [None, "poly"]}, name="tuned")
    assert exp.explore("tuned").manager.coefficients["p_value"].isna().all()


def test_the_rows_are_those_that_the_models_were_given():
    frame = pd.DataFrame({"few": [1, 2] * 4, "w": range(1, 9), "y": np.arange(8.0) ** 2})
    exp = gw.Experiment()
    exp.data_loader(frame, silent=True)
    exp.data_prepare(test_idx=[2, 7], sample_weight="w", silent=True)
    X, y, weights = exp.get_rows(use_test=True)
    assert (list(X), list(y), list(weights)) == (["few"], [4, 49], [3, 8])
    assert list(exp.get_rows().X.index) == [0, 1, 3, 4, 5, 6]
    assert exp.get_rows().X["few"].dtype == "category"
    exp.data_prepare(test_ratio=0, silent=True)
    with pytest.raises(SettingError, match="no test rows"):
        exp.get_rows(use_test=True)


def drawn(result):
    return result.figure.children[-1].frame(result.figure.manager.selection)


@pytest.mark.parametrize("feature", [None, "bmi", "sex"])
def test_the_coefficients_returned_are_the_bars(exp, feature):
    result = exp.model_interpret("GLM", "glm_coef_plot", uni_feature=feature, return_data=True)
    np.testing.assert_allclose(result.data["Coefficient"], [b.value for b in drawn(result).bars])


def test_the_diagnoses_returned_are_those_drawn(exp):
    exp.model_train(GLMRegressor(transforms={"bmi": "spline"}), name="curved")
    result = exp.model_diagnose("curved", "vif", return_data=True)
    assert result.data.to_numpy().tolist() == drawn(result).table.to_numpy().tolist()
    result = exp.model_diagnose("curved", "accuracy_residual", "bmi", return_data=True)
    dots = drawn(result).layers["rows"]
    np.testing.assert_allclose(result.data[["value", "residual"]], np.c_[dots.x, dots.y])
