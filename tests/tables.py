"""Seeded tables for the tests."""

import numpy as np
import pandas as pd


def mixed(n=300, seed=0):
    """Numeric and categorical features, and a linear predictor of modest size."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.integers(18, 80, n),
            "income": random.lognormal(10, 0.5, n),
            "city": random.choice(["Lyon", "Oslo", "Quito"], n),
            "score": random.normal(size=n),
            "member": random.random(n) < 0.4,
        }
    )
    eta = 0.015 * (X.age - 50) + 0.4 * X.score + 0.5 * (X.city == "Oslo") - 0.3 * X.member
    return X, eta.to_numpy(), random


def response(family, eta, random):
    mu = np.exp(eta + 1)
    if family == "gaussian":
        return 10 + 2 * eta + random.normal(size=len(eta))
    if family == "binomial":
        return (random.random(len(eta)) < 1 / (1 + np.exp(-eta))) * 1
    if family == "multinomial":
        return np.array(list("abc"))[np.digitize(eta + random.logistic(size=len(eta)), [-0.7, 0.7])]
    if family in ("poisson", "quasipoisson"):
        return random.poisson(mu)
    if family == "negative_binomial":
        return random.negative_binomial(2, 2 / (2 + mu))
    if family == "tweedie":
        return random.gamma(random.poisson(mu / 2), 2)
    return random.wald(mu, 40) if family == "inverse_gaussian" else random.gamma(5, mu / 5)


def dummies(X):
    """The design matrix in our column order, built by pandas."""
    parts = [
        X[[c]] if X[c].dtype.kind in "if" else pd.get_dummies(X[c], prefix=c, drop_first=True)
        for c in X
    ]
    return pd.concat(parts, axis=1).astype(float)
