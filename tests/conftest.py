import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
# scikit-learn's boosting, when a test calls it directly, can raise a false warning from its threads.
os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def unavailable():
    """Skips on a contributor's machine; in CI nothing may be missing."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="session")
def shared(unavailable):
    folder = ROOT.parent / "shared"
    if not (folder / "reference").is_dir():
        unavailable("The reference results and dataset copies are not beside this checkout.")
    return folder


@pytest.fixture
def downloads(shared, monkeypatch):
    monkeypatch.setenv("GLMWIDGETS_DATA", str(shared / "data"))


@pytest.fixture
def B():
    return pd.DataFrame({"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": [1, 0, 0, 0, 1, 1, 1, 0]})


@pytest.fixture
def G():
    return pd.DataFrame({"g": list("aabbcc"), "y": [0, 2, 3, 5, 9, 11]})


@pytest.fixture
def S():
    return pd.DataFrame({"age": [20, 30, 40, 50], "y": [50, 70, 90, 110]})


@pytest.fixture
def P():
    return pd.DataFrame({"g": list("aabb"), "count": [1, 3, 8, 16], "exposure": [1, 1, 2, 2]})
