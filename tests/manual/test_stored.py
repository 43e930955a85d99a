"""Estimators that each release pickled still predict the same, and can be explained."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import glmwidgets as gw

pytest.importorskip("sklearn", "1.9", reason="The release that writes the pickles needs it.")
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
TESTS = Path(__file__).parents[1]
FORMATS = {1: "aad0343"}  # the commit that wrote each
WRITE = """
import pickle, sys
import numpy as np
import glmwidgets as gw
from glmwidgets.models import *
from tables import mixed, response

X, eta, random = mixed()
X.loc[::17, "income"] = np.nan
number, count, label = (response(kind, eta, random) for kind in ("gaussian", "poisson", "binomial"))
shaped = {"age": "spline", "income": "bins", "score": "poly"}
cases = {
    "plain": (GLMRegressor(interactions=[("age", "city")]), X, number),
    "shaped": (GLMRegressor(family="poisson", transforms=shaped), X, count),
    "encoded": (GLMRegressor(transforms={"city": "target"}), X, number),
    "aliased": (GLMRegressor(), X.assign(twin=2 * X.score), number),
    "huber": (GLMRegressor(family="huber"), X, number),
    "lasso": (GLMClassifier(1), X, label),
    "classes": (GLMClassifier(), X, np.arange(len(X)) % 3),
    "separated": (GLMClassifier(), X, label * (X.city != "Oslo")),
    "separated reference": (GLMClassifier(), X, label * (X.city != "Lyon")),
    "all separated": (GLMClassifier(), X, X.score > 0),
    "boosted": (GBMClassifier(10), X, label),
    "forest": (DRFRegressor(5), X, number),
}
stored = {}
for name, (model, X, y) in cases.items():
    ex = gw.explain(model.fit(X, y), X, y)
    table = ex.coefficients() if name not in ("boosted", "forest") else None
    stored[name] = model, X, y, ex.predict(X), table
pickle.dump(stored, open(sys.argv[1], "wb"))
"""


@pytest.fixture(scope="module", params=FORMATS)
def stored(request, tmp_path_factory):
    command = ["git", "archive", FORMATS[request.param], "glmwidgets"]
    archive = subprocess.run(command, cwd=TESTS.parent, capture_output=True)
    if archive.returncode:
        pytest.skip("This copy of the project has no history to take the release from.")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(TESTS)])}
    subprocess.run([sys.executable, "-c", WRITE, "stored"], cwd=folder, env=environment, check=True)
    opened = pickle.loads((folder / "stored").read_bytes())
    return pickle.loads(pickle.dumps(opened))  # and they can be saved again


def test_they_predict_and_explain_the_same(stored, tmp_path):
    for name, (model, X, y, predictions, table) in stored.items():
        ex = gw.explain(model, X, y)
        np.testing.assert_allclose(ex.predict(X), predictions, 1e-12, err_msg=name)
        row = ex.local(3)
        assert row.baseline + row.table["effect"].sum() == pytest.approx(row.link)
        gw.explore(ex).save(tmp_path / "report.html")
        if table is not None:
            ours, known = ex.coefficients(), table["note"] != "separated"
            assert ours["note"].tolist() == table["note"].tolist(), name
            columns = ["estimate", "std_error", "p_value"]
            np.testing.assert_allclose(ours[columns][known], table[columns][known], 1e-9)


@pytest.mark.parametrize("name", ["separated", "separated reference", "all separated"])
def test_their_separation_is_that_of_a_new_fit(stored, name):
    model, X, y = stored[name][:3]
    old, new = (gw.explain(each, X, y).importance() for each in (model, type(model)()))
    np.testing.assert_allclose(old["importance"], new["importance"], atol=1e-5)
