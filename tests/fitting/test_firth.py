"""Firth's bias reduction, against R's brglm2."""

import pandas as pd
import pytest
from r_cases import (
    assert_close,
    assert_coefficients,
    named,
)

import glmwidgets as gw
from glmwidgets.errors import SettingError

TOLERANCE = 1e-5


@pytest.mark.parametrize(
    "case",
    named("firth", "separated level logit", "all separated logit", "poisson separated"),
    ids=str,
)
def test_no_coefficient_is_left_separated(case):
    arguments = {name: value for name, value in case.arguments.items() if name != "firth"}
    assert "separated" in set(gw.glm(data=case.data(), **arguments).coefficients()["note"])
    assert "separated" not in set(case.fit().coefficients()["note"])


def test_a_table_of_two_by_two_gets_half_a_count_in_each_cell():
    data = pd.DataFrame({"x": [0, 0, 0, 0, 1, 1, 1], "y": [0, 0, 0, 0, 1, 1, 0]})
    ex = gw.glm("y ~ x", data, "binomial", firth=True)
    assert_close(ex.predict(data.iloc[[0, 4]]), [0.5 / 5, 2.5 / 4], TOLERANCE, "prediction")


def test_other_families_are_refused():
    (case,) = named("firth", "poisson")
    with pytest.raises(SettingError):
        case.fit(formula="amount ~ x", family="gamma")


def test_a_penalty_is_refused():
    (case,) = named("firth", "all separated logit")
    with pytest.raises(SettingError, match="penalty"):
        case.estimator().set_params(l2_regularization=1).fit(*case.inputs())


def test_the_note_on_separation_offers_it_and_one_click_on_tune_fits_it():
    (case,) = named("firth", "all separated logit")
    ui = gw.explore(case.estimator().set_params(firth=False), *case.inputs()).show("Tune")
    assert any("firth=True" in note for note in ui.manager.explanation.notes)
    (panel,) = (each for each in ui.screen.panels if hasattr(each, "firth"))
    panel.more.click()
    panel.firth.value = True
    assert_coefficients(panel.tuner.explanation(), case, TOLERANCE)
    assert "firth=True" in panel.tuner.code()
    panel.strength.value = 10
    assert not panel.firth.value
    panel.strength.value = 0
    assert not panel.tuner.model.firth
    panel.strength.value = 10
    panel.firth.value = True
    assert_coefficients(panel.tuner.explanation(), case, TOLERANCE)
    ui.close()
