"""DataFrame to converged coefficients, against the fastest of scikit-learn, glum and statsmodels.

A peer counts only if its predictions agree with a tightly converged fit to 1e-4; each is tried at
its default tolerance first, then at a tighter one. Pass sizes to run only those: ``30k``, ``1M``.
"""

import sys
import warnings
from functools import partial

import glum
import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import SHAPES, SIZES, duration, header, megabytes, row, seconds, table, target
from sklearn import linear_model as lm
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from glmwidgets.models import GLMClassifier, GLMRegressor

L1 = 1e-3  # on deviance / (2n), with standardised columns
WIDE = {"300 columns": ["logistic", "L1 logistic"], "5,000 columns": ["logistic"]}


def ours(family, n):
    if "logistic" in family:
        return GLMClassifier(L1 * n * ("L1" in family), scale="standard")
    return GLMRegressor(family=family, scale="standard")


def scikit_learn(family, X, y, tight, solver="newton-cholesky"):
    settings = {"solver": solver, "tol": 1e-7 if tight else 1e-4, "max_iter": 1000}
    model = {
        "gaussian": lm.Ridge(0, tol=1e-9 if tight else 1e-4),
        "logistic": lm.LogisticRegression(C=np.inf, **settings),
        "poisson": lm.PoissonRegressor(alpha=0, **settings),
        "gamma": lm.GammaRegressor(alpha=0, **settings),
        "tweedie": lm.TweedieRegressor(power=1.5, alpha=0, **settings),
        "L1 logistic": lm.LogisticRegression(
            C=1 / (L1 * len(y)),
            l1_ratio=1,
            solver="liblinear",
            intercept_scaling=1e3,
            tol=settings["tol"],
        ),
    }[family]
    numeric = list(X.select_dtypes("number"))
    steps = make_column_transformer(
        (StandardScaler(), numeric), remainder=OneHotEncoder(drop="first")
    )
    fitted = make_pipeline(steps, model).fit(X, y)
    return lambda rows: (
        fitted.predict_proba(rows)[:, 1] if "logistic" in family else fitted.predict(rows)
    )


def with_glum(family, X, y, tight):
    numeric = X.select_dtypes("number")
    X = X.astype({name: "category" for name in X if name not in numeric})
    name = {"gaussian": "normal", "tweedie": "tweedie (1.5)"}.get(family, family)
    model = glum.GeneralizedLinearRegressor(
        family="binomial" if "logistic" in family else name,
        drop_first=True,
        gradient_tol=1e-7 if tight else None,
    )
    if "L1" in family:
        sizes = [
            [X[c].std(ddof=0)] if c in numeric else [1] * (len(X[c].cat.categories) - 1) for c in X
        ]
        model.set_params(alpha=L1, l1_ratio=1, P1=np.concatenate(sizes))
    model.fit(X, y)
    return lambda rows: model.predict(rows.astype(X.dtypes))


def statsmodels(family, X, y, tight):
    F = sm.families
    families = {
        "logistic": F.Binomial(),
        "poisson": F.Poisson(),
        "gamma": F.Gamma(F.links.Log()),
        "tweedie": F.Tweedie(var_power=1.5),
    }
    design = sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float))
    result = (
        sm.OLS(y, design) if family == "gaussian" else sm.GLM(y, design, families[family])
    ).fit()
    return lambda rows: result.predict(design.loc[rows.index])


def compare(label, family, X, y):
    def fit():
        return ours(family, len(y)).fit(X, y)

    time, model = seconds(fit)
    rows = X[:2000]
    truth = model.predict_proba(rows)[:, 1] if "logistic" in family else model.predict(rows)
    peers = {"glum": with_glum, "scikit-learn": scikit_learn}
    # statsmodels is several times slower than both at 30k rows, and needs minutes beyond that.
    if len(y) < 100_000 and "L1" not in family and X.shape[1] < 100 and "1,000" not in label:
        peers["statsmodels"] = statsmodels
    if family in ("logistic", "poisson") and ("numeric" in label or X.shape[1] > 100):
        peers["scikit-learn, L-BFGS"] = partial(scikit_learn, solver="lbfgs")
    if X.size > 5e6 and "L1" in family:
        del peers["scikit-learn"]  # liblinear too needs minutes
    results = []
    for name, peer in peers.items():
        for tight in (False, True):

            def call(peer=peer, tight=tight):
                return peer(family, X, y, tight)

            took, predict = seconds(call, budget=1)
            if np.allclose(predict(rows), truth, rtol=1e-4, atol=1e-4):
                results.append((took, name, call))
                break
    best, name, call = min(results)
    memory = f"{megabytes(fit):.0f} / {megabytes(call):.0f}"
    row(label, family, duration(time), f"{duration(best)} ({name})", f"{best / time:.1f}x", memory)


def main():
    warnings.simplefilter("ignore")
    header("Table", "Model", "glmwidgets", "Fastest peer", "Ratio", "Peak MB, ours / peer")
    for size in sys.argv[1:] or [*SIZES, *WIDE]:
        if size in WIDE:
            X, eta, random = table(*SHAPES[size])
            for family in WIDE[size]:
                compare(f"30k, {size}", family, X, target(family, eta, random))
            continue
        rows, numeric, categorical = SIZES[size]
        X, eta, random = table(rows, numeric, categorical)
        for family in ("gaussian", "logistic", "poisson", "gamma", "tweedie", "L1 logistic"):
            compare(size, family, X, target(family, eta, random))
        for label, settings in {
            "text columns": (numeric, categorical, True),
            "all numeric": (numeric + categorical, 0),
            "1,000 levels": (numeric, categorical, False, 1000),
        }.items():
            X, eta, random = table(rows, *settings)
            for family in ("gaussian", "poisson"):
                compare(f"{size}, {label}", family, X, target(family, eta + 1, random))


if __name__ == "__main__":
    main()
