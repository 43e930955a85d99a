import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import traitlets
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.models import GLMClassifier, GLMRegressor


@pytest.fixture
def manager():
    X, eta, random = mixed(60)
    y, labels = response("gaussian", eta, random), response("multinomial", eta, random)
    return gw.ModelManager(
        {
            "full": gw.explain(GLMRegressor(), X[:50], y[:50], test=(X[50:], y[50:])),
            "small": gw.explain(GLMRegressor(transforms={"age": "log"}), X[["age"]][:50], y[:50]),
            "classes": gw.explain(GLMClassifier(0, 1), X[:50], labels[:50]),
        }
    )


def redraws(manager):
    seen = []
    manager.observe(lambda change: seen.append(change.new), "selection")
    return seen


def test_defaults(manager):
    assert (manager.model, manager.feature, manager.sample_id, manager.top_k) == (
        "full",
        None,
        0,
        10,
    )
    assert (manager.centered, manager.original_scale, manager.use_test, manager.edits) == (
        True,
        True,
        False,
        {},
    )


@pytest.mark.parametrize(
    ("trait", "value", "message"),
    [
        ("model", "ful", "'full', 'small'"),
        ("feature", "height", "'age', 'income'"),
        ("sample_id", 50, "from 0 to 49"),
        ("sample_id", -1, "from 0 to 49"),
        ("sample_id", 1.5, "from 0 to 49"),
        ("centered", "no", "True or False"),
        ("top_k", 0, "from 1 to"),
        ("edits", {"city": "Rome"}, "'Lyon', 'Oslo', 'Quito'"),
        ("edits", {"age": "old"}, "finite number"),
        ("edits", {"height": 2}, "'age'"),
        ("target_class", "a", "no classes"),
    ],
)
def test_an_invalid_value_names_the_valid_ones_and_changes_nothing(manager, trait, value, message):
    before, seen = manager.trait_values(), redraws(manager)
    with pytest.raises(traitlets.TraitError, match=message):
        setattr(manager, trait, value)
    assert manager.trait_values() == before
    assert seen == []


def test_misspellings_are_errors(manager):
    with pytest.raises(ValueError, match="Did you mean 'centered'"):
        gw.ModelManager(manager.models, centred=False)
    with pytest.raises(ValueError, match="Did you mean 'sample_id'"):
        gw.explore(manager, sampleid=1)
    with pytest.raises(AttributeError, match="sample_id"):
        manager.sampleid = 1
    with pytest.raises(TypeError, match="Assign a new dict"):
        manager.edits["age"] = 3


def test_one_action_is_one_redraw_and_observers_see_it_whole(manager):
    manager.update(sample_id=np.int64(40), edits={"age": 20})
    seen, during = redraws(manager), []
    manager.observe(lambda _: during.append((manager.sample_id, manager.edits)), "use_test")
    manager.use_test = True
    assert during == [(9, {})]
    with manager.hold_trait_notifications():
        manager.sample_id, manager.centered, manager.edits = 2, False, {"age": 30}
    manager.sample_id = 2
    assert len(seen) == 2
    assert manager.edits == {"age": 30}
    manager.edits |= {"score": 1}
    manager.sample_id = 3
    assert [seen[2].edits, manager.edits] == [{"age": 30, "score": 1}, {}]


def test_changing_the_model_keeps_the_row_and_the_edits(manager):
    manager.update(sample_id=7, feature="city", edits={"age": 30, "city": "Oslo"})
    manager.model = "small"
    assert (manager.sample_id, manager.feature, manager.edits) == (
        7,
        None,
        {"age": 30, "city": "Oslo"},
    )
    assert manager.local.table["value"].tolist() == [30]
    manager.model = "classes"
    assert manager.target_class == "c"
    manager.target_class = "a"
    assert manager.local.prediction == manager.local.probabilities["a"]
    manager.update(model="full", edits={"age": 0})
    manager.model = "small"
    assert manager.edits == {}
    assert "edits were reset" in manager.selection.notice


@pytest.mark.parametrize("index", [list("abcde"), [0] * 5])
def test_the_same_row_where_models_dropped_different_ones(index):
    data = pd.DataFrame(
        {"u": [None, 1, 2, 3, 5], "v": [1, 4, 2, None, 9], "y": [0, 1, 2, 3, 4]}, index
    )
    manager = gw.ModelManager({name: gw.glm(f"y ~ {name}", data) for name in "uv"}, sample_id=1)
    manager.model = "v"
    assert (manager.sample_id, manager.local.actual, manager.selection.notice) == (2, 2, "")
    manager.sample_id = 0
    manager.model = "u"
    assert "u lacks row" in manager.selection.notice


def test_add_and_remove(manager):
    manager.add("again", manager.models["small"])
    with pytest.raises(ValueError, match="already"):
        manager.add("again", manager.models["full"])
    manager.remove("full")
    assert (manager.model, list(manager.models)) == ("small", ["small", "classes", "again"])


def test_the_tables_are_those_on_screen(manager):
    manager.update(use_test=True, original_scale=False)
    pd.testing.assert_frame_equal(
        manager.importance, manager.models["full"].importance(use_test=True)
    )
    pd.testing.assert_frame_equal(manager.coefficients, manager.models["full"].coefficients(False))


def test_a_script_imports_no_widget_library_and_no_optional_one():
    script = """
import sys, glmwidgets as gw
data = gw.load("Diabetes")
gw.ModelManager(gw.explain(gw.models.GLMRegressor(), data[["age"]], data.progression)).local
print({"ipywidgets", "bqplot", "shap", "statsmodels", "formulaic"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
