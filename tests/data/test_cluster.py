"""Two worker processes on loopback."""

import os
import signal

import dask.dataframe as dd
import distributed
import pytest
from partitioned import FEATURES, assert_same_explanation, partitioned, table

import glmwidgets as gw
from glmwidgets.data import progress
from glmwidgets.models import GLMClassifier


@pytest.fixture(scope="module")
def workers():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as running:
        yield running


@pytest.fixture
def client(workers):
    with distributed.Client(workers) as connected:
        yield connected


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    frame, folder = (
        table("binomial", 120_000).reset_index(drop=True),
        tmp_path_factory.mktemp("rows"),
    )
    partitioned(frame, (0.1, 0.1, 0.2, 0.35, 0.5, 0.6, 0.8)).to_parquet(folder)
    return frame, folder


def test_on_a_cluster(client, parquet):
    frame, lazy = parquet[0], dd.read_parquet(parquet[1])
    with distributed.get_task_stream(client) as stream:
        ours = gw.explain(GLMClassifier(), lazy[FEATURES], lazy.y, sample_weight=lazy.time)
    assert len({task["worker"] for task in stream.data}) == 2
    assert_same_explanation(
        ours, gw.explain(GLMClassifier(), frame[FEATURES], frame.y, sample_weight=frame.time)
    )


def test_a_search_runs_on_the_cluster(client, parquet):
    lazy, grid = dd.read_parquet(parquet[1]), {"l2_regularization": [0, 1e3, 1e5]}
    tuner = gw.Tuner(gw.explain(GLMClassifier(), lazy[FEATURES], lazy.y))
    with distributed.get_task_stream(client) as stream:
        found = tuner.search(grid)
    assert any("trial" in str(task["key"]) for task in stream.data)
    assert found["settings"].iloc[-1] == {"l2_regularization": 1e5}
    assert tuner.model.fit_.inference.statistics["n"] == 120_000


def test_stopping_a_worker_during_a_fit_changes_nothing(client, parquet):
    lazy, messages, victim = dd.read_parquet(parquet[1]), [], next(iter(client.nthreads()))
    expected = GLMClassifier().fit(lazy[FEATURES], lazy.y)

    def stop_one(text):
        messages.append(text)
        if messages.count("") == 1 and text.startswith("Reading partition 1 of"):
            os.kill(client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)

    with progress.reporting_to(stop_one):
        model = GLMClassifier().fit(lazy[FEATURES], lazy.y)
    assert victim not in client.nthreads()
    assert model.coef_.tolist() == expected.coef_.tolist()
