"""The examples in the public functions' docstrings run, and print what they say."""

import doctest

import pytest

import glmwidgets as gw

PUBLIC = [
    gw.explain,
    gw.explore,
    gw.glm,
    gw.load,
    gw.Experiment,
    gw.ModelManager,
    gw.Tuner,
    gw.models.GLMClassifier,
    gw.models.GLMRegressor,
]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_the_example_runs(public):
    example = doctest.DocTestParser().get_doctest(public.__doc__, {}, public.__name__, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert results.attempted
    assert not results.failed
