"""From a fitted model to importance and one explained row, against shap."""

import sys
import warnings

import numpy as np
import shap
from common import SIZES, duration, header, megabytes, row, seconds, table, target
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

import glmwidgets as gw


def ours(model, X, y):
    ex = gw.explain(model, X, y)
    return ex.importance(), ex.local(0).table


def with_shap(pipeline, X):
    """Its fastest route: means for a background, and no folding of dummies back into columns."""
    columns, last = pipeline[:-1].transform(X), pipeline[-1]
    background = shap.maskers.Independent(columns.mean(axis=0)[None])
    values = shap.LinearExplainer(last, background).shap_values(columns)
    return np.abs(values).mean(axis=0), values[0]


def linear(size):
    for text in (False, True):
        X, eta, random = table(*SIZES[size], text=text)
        y, numeric = target("logistic", eta, random), list(X.select_dtypes("number"))

        def fitted(*parts, X=X, y=y, numeric=numeric):
            levels = (OneHotEncoder(), [name for name in X if name not in numeric])
            steps = make_column_transformer(*parts, levels, sparse_threshold=0)
            return make_pipeline(steps, LogisticRegression(max_iter=20)).fit(X[:30_000], y[:30_000])

        plain = fitted((StandardScaler(), numeric))
        models = {"GLMClassifier": gw.models.GLMClassifier().fit(X, y), "Scaler and one-hot": plain}
        if not text:
            rest = (StandardScaler(), numeric[6:])
            models["Splines on 6 columns"] = fitted((SplineTransformer(), numeric[:6]), rest)
            squares = make_pipeline(StandardScaler(), PolynomialFeatures(2))
            models["Degree 2 on 6 columns"] = fitted((squares, numeric[:6]), rest)
        peers = {}
        for name, model in models.items():
            pipeline = plain if name == "GLMClassifier" else model

            def mine(model=model, X=X, y=y):
                return ours(model, X, y)

            def theirs(pipeline=pipeline, X=X):
                return with_shap(pipeline, X)

            if pipeline not in peers:
                peers[pipeline] = seconds(theirs)[0], megabytes(theirs)
            time, (peer, memory) = seconds(mine)[0], peers[pipeline]
            label = name + ", text columns" * text
            row(
                size,
                label,
                duration(time),
                duration(peer),
                f"{peer / time:.1f}x",
                f"{megabytes(mine):.0f} / {memory:.0f}",
            )


def forest():
    X, eta, random = table(30_000, 23, 0)
    y = target("logistic", eta, random)
    model = RandomForestClassifier(n_jobs=-1, random_state=0).fit(X, y).set_params(n_jobs=None)
    ex, explainer, mine, theirs = (
        gw.explain(model, X, y),
        shap.TreeExplainer(model),
        iter(range(1, 99)),
        iter(range(1, 99)),
    )
    header("Default RandomForestClassifier, 30k rows", "glmwidgets", "shap")
    first = (
        seconds(lambda: gw.explain(model, X, y).local(0))[0],
        seconds(lambda: shap.TreeExplainer(model).shap_values(X[:1]))[0],
    )
    row("Model to first row", *map(duration, first))
    later = (
        seconds(lambda: ex.local(next(mine)))[0],
        seconds(lambda: explainer.shap_values(X.iloc[[next(theirs)]]))[0],
    )
    row("Each further row", *map(duration, later))


def main():
    warnings.simplefilter("ignore")
    header("Rows", "Model", "glmwidgets", "shap", "Ratio", "Peak MB, ours / shap")
    for size in sys.argv[1:] or SIZES:
        linear(size)
    forest()


if __name__ == "__main__":
    main()
