"""Pipelines that read text."""

import tracemalloc

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from opening import assert_adds_up, report_of
from sklearn.base import clone
from sklearn.compose import make_column_transformer as columns
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer

import glmwidgets as gw
from glmwidgets.charts.inside import model_frame
from glmwidgets.errors import SettingError, UnavailableError


def reviews(n=200, vocabulary=300):
    random = np.random.default_rng(0)
    moods = random.choice(["great", "awful", "fine"], n)
    filler = [" ".join(f"w{at}" for at in row) for row in random.integers(vocabulary, size=(n, 20))]
    X = pd.DataFrame(
        {"review": moods, "title": random.permutation(filler), "price": random.random(n)}
    )
    y = 2.0 * (moods == "great") - 3 * (moods == "awful") + X.price
    return X.assign(review=X.review + " " + filler), y


def lengths(rows):
    return rows["review"].str.len().to_frame()


LETTERS = TfidfVectorizer(analyzer="char", ngram_range=(3, 3))
PIPELINES = {
    "words": [columns((TfidfVectorizer(), "review"), ("passthrough", ["price"])), Ridge()],
    "letters too": [columns((CountVectorizer(), "review"), (LETTERS, "review")), Ridge()],
    "hashed": [columns((HashingVectorizer(n_features=512), "review")), Ridge()],
    "topics": [columns((TfidfVectorizer(), "review")), TruncatedSVD(5, random_state=0), Ridge()],
    "mixed": [
        columns((CountVectorizer(), "review"), (CountVectorizer(), "title")),
        Normalizer(),
        Ridge(),
    ],
    "trees": [
        columns((TfidfVectorizer(), "review")),
        lgb.LGBMRegressor(n_estimators=5, verbose=-1),
    ],
    "own step": [FunctionTransformer(lengths), Ridge()],
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # LightGBM's own, falsely
@pytest.mark.parametrize("name", PIPELINES)
def test_any_text_can_be_tried_and_its_words_are_shown(name, tmp_path):
    X, y = reviews()
    model = clone(make_pipeline(*PIPELINES[name])).fit(X, y)
    ex = gw.explain(model, X, y)
    assert_adds_up(ex, X, model.predict(X), "identity")

    assert not [each for each in ex.notes if "review" in each.terms]

    def predict(text):
        return model.predict(X[:1].assign(review=text))[0]

    edits = {"review": "Great, great but w7"}
    assert ex.local(0, edits=edits).prediction == pytest.approx(predict("Great, great but w7"))
    words = ex.words("review", edits=edits).set_index("word")
    assert set(words.index) == {"great", "but", "w7"}
    assert words["prediction"]["great"] == pytest.approx(predict(",  but w7"))
    assert "Words of review" in report_of(ex, tmp_path)
    page = report_of(ex, tmp_path, samples=[])
    assert "awful" not in page


def test_counted_words_have_their_coefficients():
    X, y = reviews()
    model = make_pipeline(columns((CountVectorizer(), "review")), Ridge()).fit(X, y)
    counter, coef = model[0].transformers_[0][1], model[-1].coef_
    ex = gw.explain(model, X, y)
    first = ex.words("review", edits={"review": "w1 awful awful"}).iloc[0]
    assert first["word"] == "awful"
    assert first["effect"] == pytest.approx(2 * coef[counter.vocabulary_["awful"]])
    table = ex.coefficients(original_scale=False)[1:]
    assert table["name"].tolist() == counter.get_feature_names_out().tolist()
    spreads = counter.transform(X.review).toarray().std(axis=0)
    np.testing.assert_allclose(table["estimate"], coef * spreads)
    bars = model_frame(gw.ModelManager({"m": ex}).selection).bars
    assert [bar.label for bar in bars[:2]] == ["review: awful", "review: great"]


@pytest.mark.parametrize("container", [pd.Series, list, np.array, pd.DataFrame])
@pytest.mark.parametrize("is_fitted", [True, False])
def test_a_pipeline_that_starts_with_a_vectorizer_takes_a_list_of_texts(container, is_fitted):
    X, y = reviews()
    model = make_pipeline(TfidfVectorizer(), Ridge()).fit(X.review, y)
    texts = container(X.review.tolist())
    ex = gw.explain(model if is_fitted else clone(model), texts, y, test=(texts[:50], y[:50]))
    np.testing.assert_allclose(ex.predict(["great w3"]), model.predict(["great w3"]))
    assert ex.accuracy()["R2"]["Test"] == pytest.approx(model.score(X.review[:50], y[:50]))


def test_only_text_is_taken_and_no_other_rows_text_is_offered():
    X, y = reviews()
    ex = gw.explain(make_pipeline(*PIPELINES["words"]), X, y)
    with pytest.raises(SettingError, match="must be text"):
        ex.local(0, edits={"review": 3})
    with pytest.raises(UnavailableError, match="words of 'price'"):
        ex.words("price")
    assert ex.words("review", edits={"review": ""}).empty
    assert ex.counterfactual(0, float(y.mean()), features=["review"])["value"].isna().all()


@pytest.mark.parametrize("name", ["words", "letters too", "mixed"])
def test_memory_does_not_grow_with_rows_times_words(name):
    X, y = reviews(600, 20_000)
    model = clone(make_pipeline(*PIPELINES[name])).fit(X, y)
    dense_size = 8 * len(X) * len(model[-1].coef_)
    tracemalloc.start()
    gw.explain(model, X, y).coefficients(original_scale=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * dense_size
