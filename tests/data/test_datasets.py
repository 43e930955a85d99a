import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import glmwidgets as gw
from glmwidgets.data import datasets
from glmwidgets.errors import DataError


@pytest.mark.parametrize(
    ("name", "shape", "target"),
    [
        ("Diabetes", (442, 11), "progression"),
        ("DoctorVisits", (20_190, 8), "visits"),
        ("Vote1996", (944, 10), "vote"),
        ("Wine", (178, 14), "cultivar"),
    ],
)
def test_offline(name, shape, target):
    frame = gw.load(name)
    assert (frame.shape, frame.columns[-1], frame.isna().sum().sum()) == (shape, target, 0)


@pytest.mark.parametrize(
    ("name", "shape", "target"),
    [
        ("BikeSharing", (17_379, 13), "cnt"),
        ("TaiwanCredit", (30_000, 24), "FlagDefault"),
        ("Crabs", (173, 5), "y"),
        ("Wells", (3020, 5), "switch"),
    ],
)
def test_cached(downloads, name, shape, target):
    frame = gw.load(name)
    assert (frame.shape, frame.columns[-1], frame.isna().sum().sum()) == (shape, target, 0)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Wells, pointed at a folder that a loopback server serves."""
    (folder := tmp_path / "site").mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/Wells.csv"
    monkeypatch.setitem(
        datasets.DOWNLOADS, "Wells", replace(datasets.DOWNLOADS["Wells"], url=url, rows=1)
    )
    monkeypatch.setenv("GLMWIDGETS_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder / "Wells.csv"
    server.shutdown()
    server.server_close()


def test_a_download_happens_once(served):
    served.write_text("rownames,switch,arsenic,distance,education,association\n1,yes,2.5,16,0,no\n")
    assert gw.load("Wells")["arsenic"].tolist() == [2.5]
    served.unlink()
    assert gw.load("Wells")["switch"].tolist() == ["yes"]


def test_a_failed_download_says_what_to_do(served):
    with pytest.raises(DataError, match=r"http://127.*Wells.csv.*cache.wells.csv.*Diabetes"):
        gw.load("Wells")
    served.write_text("<html>Sign in</html>")
    with pytest.raises(DataError, match="is not the Wells data.*Delete it"):
        gw.load("Wells")
