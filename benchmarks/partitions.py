"""Parquet files on two workers of 1 GB each, against dask-glm. Needs about 2 GB of temporary disk."""

import resource
import signal
import tempfile
import time
import warnings
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from common import duration, header, row, table, target
from distributed import Client

import glmwidgets as gw

PARTITION_ROWS = 250_000


def write(folder, count):
    """Every file has the same true model, and its own rows and noise."""
    X, eta, _ = table(2 * PARTITION_ROWS, 10, 5, text=True)
    for at in range(count):
        random = np.random.default_rng(at)
        rows = random.choice(len(X), PARTITION_ROWS)
        part = X.take(rows).assign(y=target("logistic", eta[rows], random))
        part.to_parquet(folder / f"{at:03}.parquet", index=False)


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def workers():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    return Client(n_workers=2, threads_per_worker=1, memory_limit="1GB", **settings)


def ours(files):
    with workers() as client:
        client.run(lambda: gw.__name__)  # so that no import is timed
        frame, started = dd.read_parquet(files), set(client.nthreads())
        X, y = frame.drop(columns="y"), frame["y"]
        fitting, model = timed(lambda: gw.models.GLMClassifier().fit(X, y))
        opening, ui = timed(lambda: gw.explore(model, X, y))
        other_row, _ = timed(
            lambda: ui.manager.update(sample_id=len(ui.manager.explanation.train) // 2)
        )
        what_if, _ = timed(lambda: ui.manager.update(edits={"x1": 3.0}))
        assert set(client.nthreads()) == started, "A worker ran out of memory."
        peaks = f"{max(client.run(peak_megabytes).values()):.0f} / {peak_megabytes():.0f}"
    times = map(duration, [fitting, opening, other_row, what_if])
    row(f"{len(files) * PARTITION_ROWS / 1e6:g}M", *times, peaks)
    return fitting, model


def theirs(files, solver, model, limit):
    """dask-glm's time, and how far its probabilities are from ours. It is given the levels and scales."""
    from dask_glm import algorithms

    head = pd.read_parquet(files[0]).drop(columns="y")
    numeric, levels = (
        head.select_dtypes("number"),
        head.select_dtypes("str").astype("category").dtypes,
    )

    mean, deviation = numeric.mean(), numeric.std()

    def encode(part):
        flags = pd.get_dummies(part[levels.index].astype(dict(levels)), drop_first=True)
        scaled = (part[mean.index] - mean) / deviation
        return np.hstack([np.ones((len(part), 1)), scaled, flags], dtype=float)

    def fit():
        frame, width = dd.read_parquet(files), encode(head[:1]).shape[1]
        chunks = (PARTITION_ROWS,) * len(files)
        parts = [
            da.from_delayed(part.pipe(encode), (PARTITION_ROWS, width), float)
            for part in frame.to_delayed()
        ]
        y = da.concatenate(
            [
                da.from_delayed(part["y"].to_numpy(float), (n,), float)
                for part, n in zip(frame.to_delayed(), chunks, strict=True)
            ]
        )
        X, y = da.concatenate(parts).persist(), y.persist()
        free = {"lamduh": 0} if solver in ("admm", "proximal_grad") else {}
        free["normalize"] = False
        return np.asarray(getattr(algorithms, solver)(X, y, **free))

    with workers(), warnings.catch_warnings(action="ignore"):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(limit)
        try:
            seconds, coef = timed(fit)
        except KeyboardInterrupt:
            return np.inf, np.nan
        finally:
            signal.alarm(0)
    chances = 1 / (1 + np.exp(-encode(head) @ coef))
    return seconds, np.abs(chances - model.predict_proba(head)[:, 1]).max()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), 80)
        files = sorted(map(str, Path(name).iterdir()))
        header(
            "Rows", "Fit", "Open the explorer", "A far row", "What if", "Peak MB, worker / client"
        )
        results = {count: ours(files[:count]) for count in (8, 80)}
        header("Rows", "dask-glm solver", "Fit", "Ratio", "Largest gap in probability")
        solvers = ["newton", "lbfgs", "admm", "gradient_descent", "proximal_grad"]
        for count, (own, model) in results.items():
            times, size = {}, f"{count * PARTITION_ROWS / 1e6:g}M"
            for solver in solvers:
                # A solver is stopped once it cannot be the fastest, or has taken six times ours.
                limit = int(min([6 * own, *times.values()])) + 1
                times[solver], gap = theirs(files[:count], solver, model, limit)
                if np.isfinite(gap):
                    row(
                        size,
                        solver,
                        duration(times[solver]),
                        f"{times[solver] / own:.1f}x",
                        f"{gap:.0e}",
                    )
                else:
                    row(size, solver, f"stopped at {limit} s", f"over {limit / own:.1f}x", "")
            solvers = [min(times, key=times.get)]
