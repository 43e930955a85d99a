"""Tables and timing for the benchmarks."""

import gc
import time
import tracemalloc

import numpy as np
import pandas as pd

SIZES = {"30k": (30_000, 15, 8), "1M": (1_000_000, 20, 10)}  # rows, numeric, categorical
# Rows, numeric columns and categorical ones.
SHAPES = {
    "500 rows": (500, 14, 6),
    "30k": (30_000, 14, 6),
    "1M": (1_000_000, 14, 6),
    "10 columns": (30_000, 8, 2),
    "300 columns": (30_000, 290, 10),
    "5,000 columns": (30_000, 4990, 10),
}


def table(rows, numeric, categorical, text=False, big=0, seed=0):
    """Correlated numbers in mixed units, uneven categories, and a linear predictor."""
    random = np.random.default_rng(seed)
    common, eta, columns = random.normal(size=rows), np.zeros(rows), {}
    for at in range(numeric):
        z = 0.5 * common + random.normal(size=rows)
        columns[f"x{at}"] = (z + at) * 10.0 ** (at % 4)
        eta += z * random.normal() * 0.5 / numeric**0.5 * (at % 3 > 0)
    for at, count in enumerate([3 + 2 * (at % 6) for at in range(categorical)] + [big] * bool(big)):
        codes = random.choice(count, rows, p=random.dirichlet(np.full(count, 4.0)))
        levels = pd.Categorical.from_codes(codes, [f"level {k:04}" for k in range(count)])
        columns[f"c{at}"] = pd.Series(levels).astype("str") if text else levels
        eta += random.normal(0, 0.15, count)[codes]
    return pd.DataFrame(columns), eta, random


def target(family, eta, random):
    if family == "gaussian":
        return eta + random.normal(size=len(eta))
    if "logistic" in family:
        return (random.random(len(eta)) < 1 / (1 + np.exp(1 - eta))) * 1
    if family == "poisson":
        return random.poisson(np.exp(eta)) * 1.0
    if family == "gamma":
        return random.gamma(2, np.exp(eta) / 2)
    return random.gamma(random.poisson(np.exp(eta) / 2), 2)


def seconds(call, budget=2.0):
    """The best of up to seven runs, and the result. A run over the budget is not repeated."""
    times = []
    while len(times) < 7 and sum(times) < budget:
        gc.collect()
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def megabytes(call):
    """The peak of memory allocated through Python and NumPy during a call."""
    gc.collect()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def duration(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
