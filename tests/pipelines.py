"""Pipelines as people write them, with the terms that each should give."""

import category_encoders as ce
import numpy as np
import pandas as pd
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union

chain, function, Poly = make_pipeline, pre.FunctionTransformer, pre.PolynomialFeatures


def onehot(**keywords):
    return pre.OneHotEncoder(sparse_output=False, **keywords)


def on(*pairs, **keywords):
    """A ColumnTransformer from (step, columns) pairs, with the columns as one string."""
    parts = [
        (f"t{at}", s, c.split() if isinstance(c, str) else c) for at, (s, c) in enumerate(pairs)
    ]
    return ColumnTransformer(parts, **keywords)


def rare_product(d):
    return ((d.g == "rare") & (d.h == "odd")).to_frame().assign(x=d.x).astype(float)


class AddRatio(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        X["ratio"] = X["x"] / X["z"]  # in place, as people do
        return X


def awkward(n=3000):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": random.normal(5, 2, n),
            "z": random.lognormal(size=n),
            "year": random.integers(1990, 2024, n),
            "zero": np.where(np.arange(n) == 1234, 1.0, 0.0),
            "gap": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
            "g": random.choice(["p", "q", "r"], n),
            "h": pd.Categorical(random.choice(["u", "v"], n), ["u", "v", "odd"]),
            "a": random.choice(["b_c", "z"], n),
            "a_b": random.choice(["c", "z", None], n),
            "code": random.integers(1, 5, n),
            "flag": random.random(n) < 0.3,
            "text": random.choice(["red fox", "red hen", "blue hen"], n),
        },
        index=random.permutation(n),
    )
    X.iloc[[700, 701], 5], X.iloc[[700, 2900], 6] = "rare", "odd"
    return X, X.x + np.log(X.z) * X.code + (X.g == "q") + random.normal(size=n)


# Preprocessing, the terms that it should give, and those of them that have a slope.
PIPELINES = {
    "passthrough": (on(("passthrough", "x z flag")), "x z flag", "x z"),
    "scalers": (
        on(
            (pre.StandardScaler(), "x"),
            (pre.MinMaxScaler(), "z"),
            (pre.RobustScaler(), "year"),
            (pre.MaxAbsScaler(), "code"),
        ),
        "x z year code",
        "x z year code",
    ),
    "clipped": (on((pre.MinMaxScaler(clip=True), "x")), "x", "x"),
    "one-hot": (on((pre.OneHotEncoder(), "g h code")), "g h code", ""),
    "dropped level": (on((onehot(drop="first"), "g h"), (pre.StandardScaler(), "x")), "x g h", "x"),
    "if binary": (on((onehot(drop="if_binary"), "a g flag")), "g a flag", ""),
    "infrequent": (on((onehot(max_categories=3, drop="first"), "g code h")), "g h code", ""),
    "underscores": (on((onehot(), "a a_b")), "a a_b", ""),
    "scaled dummies": (
        chain(on((onehot(), "g"), ("passthrough", "x")), pre.StandardScaler()),
        "x g",
        "x",
    ),
    "remainder": (
        chain(
            on(("passthrough", "x z g")).set_output(transform="pandas"),
            on((onehot(), [2]), remainder="passthrough"),
        ),
        "x z g",
        "x z",
    ),
    "slices and masks": (
        on(
            ("passthrough", slice(0, 2)),
            (onehot(), make_column_selector(dtype_include="category")),
            ("drop", "year"),
        ),
        "x z h",
        "x z",
    ),
    "weights": (
        on(("passthrough", "x"), (onehot(), "g"), transformer_weights={"t0": 3, "t1": 0.5}),
        "x g",
        "x",
    ),
    "nested": (
        on(
            (on((chain(SimpleImputer(), pre.StandardScaler()), "gap"), (onehot(), "g")), "g gap"),
            ("passthrough", "x"),
        ),
        "x gap g",
        "x gap",
    ),
    "indicator": (on((SimpleImputer(add_indicator=True), "x gap")), "x gap", "x gap"),
    "scaled then imputed": (
        on((chain(pre.StandardScaler(), SimpleImputer(strategy="median")), "gap x")),
        "x gap",
        "x gap",
    ),
    "imputed levels": (
        on((chain(SimpleImputer(strategy="most_frequent"), onehot()), "a_b g")),
        "g a_b",
        "",
    ),
    "imputed by neighbours": (on((KNNImputer(), "gap x")), "x x:gap", ""),
    "ordinal": (on((pre.OrdinalEncoder(), "g h")), "g h", ""),
    "target": (on((pre.TargetEncoder(), "g code")), "g code", ""),
    "category_encoders": (on((ce.BinaryEncoder(), "g x h")), "x g h", "x"),
    "sum coding": (on((ce.TargetEncoder(cols=["code"]), "code z")), "z code", "z"),
    "splines": (on((pre.SplineTransformer(), "x year")), "x year", ""),
    "bins": (on((pre.KBinsDiscretizer(4, strategy="uniform"), "x year")), "x year", ""),
    "quantiles": (on((pre.QuantileTransformer(), "x"), (pre.PowerTransformer(), "z")), "x z", ""),
    "almost straight": (on((function(np.log), "year")), "year", ""),
    "nameless straight": (
        on((function(lambda d: 3 * d.to_numpy()[:, ::-1] + 1), "x z")),
        "x z",
        "x z",
    ),
    "polynomial": (chain(on((pre.StandardScaler(), "x year")), Poly(3)), "x year x:year", ""),
    "raw polynomial": (
        on((Poly(2, include_bias=False), "x z"), ("passthrough", "code")),
        "x z code x:z",
        "code",
    ),
    "crossed levels": (
        chain(on((onehot(), "g h"), ("passthrough", "x")), Poly(2, interaction_only=True)),
        "x g h x:g x:h g:h",
        "",
    ),
    "zero factor": (on((function(lambda d: (d.x * d.zero).to_frame()), "x zero z")), "x:zero", ""),
    "rare product": (on((function(rare_product), "g h x z")), "x g:h", "x"),
    "custom class": (on((AddRatio(), "x z")), "x z x:z", ""),
    "normaliser": (on((pre.Normalizer(), "x z"), ("passthrough", "year")), "year x:z", "year"),
    "union": (
        chain(on(("passthrough", "x z")), make_union(function(), function(np.square), PCA(1))),
        "x z",
        "",
    ),
    "pca": (
        chain(on((pre.StandardScaler(), "x z year"), (onehot(), "g")), PCA(3, whiten=True)),
        "x z year g",
        "x z year",
    ),
    "svd": (on((TruncatedSVD(1), "x z")), "x z", "x z"),
    "pca then squares": (on((chain(PCA(1), Poly(2)), "x z")), "x z x:z", ""),
    "selected": (
        chain(on(("passthrough", "x z year zero")), SelectKBest(f_regression, k=2)),
        "x z",
        "x z",
    ),
    "variance threshold": (
        chain(on(("passthrough", "x zero"), (onehot(), "g")), VarianceThreshold(0.01)),
        "x g",
        "x",
    ),
    "words": (
        ColumnTransformer([("words", CountVectorizer(), "text"), ("x", "passthrough", ["x"])]),
        "x text",
        "x",
    ),
}
