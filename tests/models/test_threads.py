"""scikit-learn's trees run in threads, and the kernel's warning filters come through whole."""

import random
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from tables import mixed
from threadpoolctl import threadpool_info, threadpool_limits

import glmwidgets as gw
from glmwidgets.data.cluster import Partitions
from glmwidgets.models import DRFRegressor, GBMRegressor
from glmwidgets.models.threads import threads_for

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
X, y, _ = mixed(2100)
NUMBERS = X[["age", "score"]].fillna(0)


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, user_api="openmp"):
        yield


@pytest.fixture
def race(monkeypatch):
    """Runs an action with a pause after each swap of the filters, so that threads collide."""
    pauses = random.Random(0)

    class Pausing(warnings.catch_warnings):
        def __enter__(self):
            log = super().__enter__()
            time.sleep(pauses.random() / 500)
            return log

        def __exit__(self, *error):
            super().__exit__(*error)
            time.sleep(pauses.random() / 500)

    def run(action):
        action()  # an import may add filters
        before = list(warnings.filters)
        monkeypatch.setattr(warnings, "catch_warnings", Pausing)
        for _ in range(3):
            action()  # the false warning would be an error here
            assert warnings.filters == before

    return run


def test_our_forest(race):
    race(lambda: DRFRegressor(20, max_depth=2).fit(X, y).predict(X))


def test_our_boosting_on_a_large_table(race):
    columns = np.random.default_rng(0).integers(0, 5, (20_000, 40))
    race(lambda: GBMRegressor(1, max_depth=1).fit(columns, columns[:, 0] / 3))


def test_a_users_forest_with_its_own_threads(race):
    forest = RandomForestRegressor(20, max_depth=2).fit(NUMBERS, y).set_params(n_jobs=2)
    race(lambda: gw.explain(forest, NUMBERS[:50], y[:50]).accuracy())


def test_forests_called_from_several_threads(race):
    forest = RandomForestRegressor(20, max_depth=2).fit(NUMBERS, y)

    def predict(rows):
        with threads_for(forest, len(rows)):
            return forest.predict(rows)

    with ThreadPoolExecutor(2) as pool:
        race(lambda: list(pool.map(predict, [NUMBERS[:10]] * 4)))


def test_filters_that_dasks_threads_leave_behind_are_dropped():
    parts, before = Partitions(dd.from_pandas(X, npartitions=2), None, None), list(warnings.filters)
    parts.reduce(lambda *_: warnings.simplefilter("ignore"), list)
    assert warnings.filters == before


def test_a_users_boosting_predicts_few_rows_on_one_thread():
    seen = []

    class Watched(HistGradientBoostingRegressor):
        def predict(self, X):
            pools = [pool for pool in threadpool_info() if pool["user_api"] == "openmp"]
            seen.append(min(pool["num_threads"] for pool in pools))
            return super().predict(X)

    with threadpool_limits(1, user_api="openmp"):
        model = Watched(max_iter=3).fit(NUMBERS, y)
    gw.explain(model, NUMBERS[:50], y[:50]).local(0)
    assert set(seen) == {1}
