"""Charts as SVG, the still picture in a saved notebook, and the report."""

import base64
import re
from xml.etree import ElementTree

import nbconvert
import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import SettingError
from glmwidgets.models import (
    DRFRegressor,
    GBMClassifier,
    GLMClassifier,
    GLMRegressor,
    TreeRegressor,
)

NAMES = ["<b>a</b>", "$x$", 'a & "b"', "bell\x07"]


@pytest.fixture
def ui():
    """y = 2 age + (0, 30, 90)[g] exactly."""
    X = pd.DataFrame({"age": [20, 30, 40, 50, 60, 70], "g": list("abcabc")}, index=list("pqrstu"))
    return gw.explore(GLMRegressor(), X, 2 * X.age + X.g.map({"a": 0, "b": 30, "c": 90}))


def texts(source):
    return [node.text for node in ElementTree.fromstring(source).findall(".//{*}text")]


def bars(source):
    """Each bar's ends, measured against the ticks."""
    chart, ticks = ElementTree.fromstring(source)[3], []
    for node in chart.findall("{*}text"):
        if node.get("text-anchor") == "middle" and re.fullmatch(r"−?[\d.]+", node.text):
            ticks.append(
                (float(node.get("transform")[10:].split()[0]), float(node.text.replace("−", "-")))
            )
    boxes = [(float(n.get("x")), float(n.get("width"))) for n in chart.findall("{*}rect")]
    return np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), np.cumsum(boxes, axis=1))


def test_a_chart_saves_as_it_is_now(ui, tmp_path):
    ui.manager.sample_id = 2
    ui.contributions.save(path := tmp_path / "row.svg", width=700)
    np.testing.assert_allclose(bars(path.read_text()), [[0, 50], [-10, 0]], atol=0.1)
    assert {"g", "age", "+50.0", "Contribution to y"} <= set(texts(path.read_text()))
    assert "var(" not in path.read_text()
    ui.contributions.view.value = "Waterfall"
    ui.contributions.save(path)
    np.testing.assert_allclose(bars(path.read_text())[1:3], [[130, 180], [170, 180]], atol=0.1)
    with pytest.raises(SettingError, match=r"\.svg"):
        ui.effect.save(tmp_path / "effect.png")


def test_a_curve_goes_through_its_points(ui, tmp_path):
    ui.manager.feature = "age"
    ui.effect.save(path := tmp_path / "effect.svg")
    chart = ElementTree.parse(path).getroot()[3]
    place = {
        (node.get("text-anchor"), node.text): node.get("transform")[10:-1].split()
        for node in chart.findall("{*}text")
    }
    curve = chart.find(".//{*}path[@stroke-width='2.5']").get("d")[1:].split()
    assert f"{place['middle', '50'][0]},{place['end', '100'][1]}" in curve


def test_a_saved_notebook_shows_charts_and_numbers(ui):
    cell = nbformat.v4.new_code_cell("ui")
    cell.outputs = [nbformat.v4.new_output("display_data", ui._repr_mimebundle_())]
    html = nbconvert.HTMLExporter().from_notebook_node(nbformat.v4.new_notebook(cells=[cell]))[0]
    charts = re.findall(
        r'<img alt="(?:Imp|Co|Eff)[^"]*" src="data:image/svg\+xml;base64,(.*?)"', html
    )
    assert len(charts) == 4
    np.testing.assert_allclose(bars(base64.b64decode(charts[3])), [[-50, 0], [-40, 0]], atol=0.1)
    assert "Data row 0 (index p) · predicted y: 40.00" in html


@pytest.mark.parametrize("page", ["Interpret", "Diagnose", "Compare", "Tune"])
def test_every_page_has_a_still_picture_in_which_names_stay_text(page):
    X, eta, _ = mixed(60)
    ui = gw.explore({"<i>": GLMRegressor()}, X.iloc[:, :4].set_axis(NAMES, axis=1), eta)
    html = ui.show(page)._repr_mimebundle_()["text/html"]
    assert "<b>" not in html
    assert "<i>" not in html
    charts = [texts(base64.b64decode(data)) for data in re.findall('base64,(.*?)"', html)]
    assert set(NAMES[:2]) <= {text for chart in charts for text in chart} or page == "Diagnose"
    assert len(charts) >= 2


def test_the_report_holds_the_chosen_rows_and_no_others(tmp_path):
    X, eta, _ = mixed(200)
    X.index = [f"person{at:03}" for at in range(200)]
    ui = gw.explore(GLMRegressor(), X[:150], eta[:150], test=(X[150:], eta[150:]), sample_id=9)
    ui.manager.edits = {"age": 33}
    before, path = ui.manager.selection, tmp_path / "report.html"
    ui.save(path, samples=[9, 4, {"sample_id": 1, "use_test": True, "edits": {"city": "Oslo"}}])
    html = path.read_text()
    assert re.findall(r"person\d+", html) == ["person009", "person004", "person151"]
    assert re.findall(r"what if (\w+) were (\w+)", html) == [("age", "33"), ("city", "Oslo")]
    assert [at for at in range(200) if f"{X.income.iloc[at]:,.3f}".rstrip("0") in html] == [
        4,
        9,
        151,
    ]
    assert ui.manager.selection is before

    ui.save(path, samples=[])
    without_rows = path.read_text()
    ui.manager.sample_id = 0
    ui.save(path, samples=[])
    assert path.read_text() == without_rows
    assert without_rows.count("<title>Effect of") == 5

    for samples, message in [
        ([150], "from 0 to 149"),
        (3, "list of rows"),
        ([{"row": 1}], "'row'"),
    ]:
        with pytest.raises(SettingError, match=message):
            ui.save(path, samples)
    assert path.read_text() == without_rows


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (GLMClassifier(), "multinomial"),
        (GBMClassifier(5), "binomial"),
        (DRFRegressor(5), "gaussian"),
        (TreeRegressor(3), "gaussian"),
    ],
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
def test_every_kind_of_model_has_a_report(model, family, tmp_path):
    X, eta, random = mixed(120)
    gw.explore(model, X, response(family, eta, random)).save(path := tmp_path / "report.html")
    charts = re.findall(r"<svg xmlns.*?<title>(.*?)<", path.read_text())
    columns = 3 if isinstance(model, TreeRegressor) else 5
    curves = [title for title in charts if title.startswith(("Effect of", "Average effect of"))]
    assert len(curves) == 2 * columns
    assert "Average effects" in charts
    others = [
        t for t in charts if t not in curves and not t.startswith(("Average", "Pairs", "Odds"))
    ]
    assert len(others) == 3
    assert {"Importance", "Effect of score", "Contributions"} < set(charts)


def test_a_wide_model_without_a_target_has_a_report(tmp_path):
    X = sparse.random_array((200, 20_000), density=1e-3, rng=0).tocsr()
    gw.explore(GLMRegressor(0, 1).fit(X, np.arange(200)), X).save(path := tmp_path / "report.html")
    assert "and 19,001 more rows" in path.read_text()


def test_bike_sharing_is_under_a_megabyte(downloads, tmp_path):
    X = gw.load("BikeSharing")
    y, path = X.pop("cnt"), tmp_path / "report.html"
    gw.explore(GLMRegressor(family="poisson"), X, y).save(path, samples=range(50))
    assert 50 * 2000 < path.stat().st_size < 1_000_000
