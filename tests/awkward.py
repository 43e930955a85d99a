"""Tables that textbooks do not have, and the conditions of an optimum in plain dense arithmetic."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

TROUBLES = ["rare flag", "outlier", "skew", "rare events", "sorted rows", "rare levels", "units"]
FAMILIES = ["gaussian", "logit", "probit", "cloglog", "poisson", "gamma", "tweedie", "multinomial"]


def awkward(seed, n, family, troubles, columns=2):
    """Features and a target. The target is drawn before an outlier is typed in."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, columns))).add_prefix("x")
    X["g"] = random.choice(list("bcd"), n)
    eta = random.choice([-0.6, 0.3, 1.0]) * X.x0.to_numpy() + 0.4 * (X.g == "c").to_numpy()
    if "rare flag" in troubles:
        X["flag"] = np.isin(np.arange(n), random.choice(n, random.integers(1, 11))) * 1
        eta = eta + random.choice([-2, 2, 4]) * X.flag.to_numpy()
    if "rare levels" in troubles:
        for level in random.choice(["a", "e", "f"], 2, replace=False):
            X.loc[random.choice(n, random.integers(1, 5)), "g"] = level
    if "skew" in troubles:
        X["income"] = random.lognormal(10, random.uniform(1.5, 2.5), n)
        eta = eta + 0.3 * (np.log(X.income.to_numpy()) - 10)
    if "rare events" in troubles:
        eta = eta - np.log(n / 15)
    y = _target(family, eta, random)
    if "outlier" in troubles:
        X.loc[random.integers(n), "x0"] = random.choice([-99, 999, 9999, 1e6])
    if "units" in troubles:
        X["x1"] = X.x1 * 10.0 ** random.integers(-6, 7) + random.choice([0, 2000])
    if "sorted rows" in troubles:
        order = np.lexsort([X.x0, y])
        X, y = X.iloc[order].reset_index(drop=True), y[order]
    return X, y


def _target(family, eta, random):
    if family == "gaussian":
        return eta + random.normal(size=len(eta))
    if family == "gamma":
        return random.gamma(2, np.exp(eta) / 2)
    if family in ("poisson", "tweedie"):
        counts = random.poisson(np.exp(eta))
        counts[0] += 1
        return counts if family == "poisson" else random.gamma(2 * counts + 1e-300) * (counts > 0)
    y = (random.random(len(eta)) < special.expit(eta)) * 1
    if family == "multinomial":
        y = y * random.integers(1, 3, len(y))
        y[2] = 2
    y[:2] = 0, 1
    return y


def dense(X):
    """A column of ones, the numbers, and a flag for every level."""
    return np.c_[np.ones(len(X)), pd.get_dummies(X, dtype=float)]


@np.errstate(all="ignore")
def row_scores(family, y, eta):
    """The slope of each row's log-likelihood in each linear predictor."""
    if family == "multinomial":
        return np.eye(eta.shape[1])[y] - special.softmax(eta, axis=1)
    y = y[:, None]
    if family == "gaussian":
        return y - eta
    if family in ("poisson", "gamma", "tweedie"):
        power = {"poisson": 1, "gamma": 2, "tweedie": 1.5}[family]
        return np.where(y > 0, y * np.exp((1 - power) * eta), 0) - np.exp((2 - power) * eta)
    if family == "cloglog":
        return np.where(y == 1, 1 / special.exprel(np.exp(np.minimum(eta, 50))), -np.exp(eta))
    side = 2 * y - 1
    if family == "logit":
        return side * special.expit(-side * eta)
    return side * np.exp(stats.norm.logpdf(eta) - stats.norm.logcdf(side * eta))


def imbalance(columns, scores, pull=0.0):
    """Each column's score less the penalty's ``pull``, as a share of the size of its parts."""
    one_row = np.array([np.median(np.abs(x[x != 0])) if x.any() else 1 for x in columns.T])
    sizes = np.abs(columns).T @ np.abs(scores) + one_row[:, None]
    return np.abs(columns.T @ scores - pull) / sizes


def separated_rows(family, X, y):
    """The rows that some direction improves without end, by one linear programme."""
    columns = dense(X)
    columns[:, 1:] -= np.median(columns[:, 1:], axis=0)
    spread = np.quantile(np.abs(columns), 0.9, axis=0)
    columns /= np.where(spread > 0, spread, 1)
    if family == "multinomial":
        classes = np.eye(y.max() + 1)
        rows, others = np.nonzero(classes[y] == 0)
        sides = classes[y[rows]] - classes[others]
        free = (sides[:, :, None] * columns[rows, None]).reshape(len(rows), -1)
        held = free[:0]
    else:
        counts = family in ("poisson", "tweedie")
        rows = np.flatnonzero(y == 0) if counts else np.arange(len(y))
        free, held = columns[rows] * (2 * y[rows, None] - 1), np.delete(columns, rows, axis=0)
    count, width = free.shape
    result = optimize.linprog(
        np.r_[np.zeros(width), -np.ones(count)],
        np.c_[-free, np.eye(count)],
        np.zeros(count),
        np.c_[held, np.zeros((len(held), count))],
        np.zeros(len(held)),
        [(None, None)] * width + [(0, 1)] * count,
    )
    return np.isin(np.arange(len(y)), rows[result.x[width:] > 0.5])
