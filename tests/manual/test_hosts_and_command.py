"""What we pass on to JupyterLab when we start it, and to the host that shows a widget."""

from unittest import mock

import anywidget
import pytest

import glmwidgets as gw
from glmwidgets import cli


@pytest.mark.parametrize(
    ("given", "folder", "passed"),
    [
        (["--port", "9999"], "glmwidgets-demo", ["--port", "9999"]),
        (["--no-browser", "here", "--port=9999"], "here", ["--no-browser", "--port=9999"]),
        (["--ServerApp.port", "9999", "here"], "here", ["--ServerApp.port", "9999"]),
    ],
)
def test_the_demo_tells_its_folder_from_an_options_value(
    given, folder, passed, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with mock.patch("jupyterlab.labapp.LabApp.launch_instance") as launch:
        cli.main(["demo", *given])
    [arguments] = launch.call_args.args
    assert [path.name for path in tmp_path.iterdir()] == [folder]
    assert arguments[3 : 3 + len(passed)] == passed
    assert f"--ServerApp.root_dir={tmp_path / folder}" in arguments


def test_anywidgets_metadata_for_the_host_is_passed_on(S):
    metadata = {"view": {"colab": {"custom_widget_manager": {"url": "manager.js"}}}}
    ui = gw.explore(gw.models.GLMRegressor(), S[["age"]], S.y)
    with (
        mock.patch.object(anywidget.AnyWidget, "_repr_mimebundle_", return_value=({}, metadata)),
        mock.patch("glmwidgets.widgets.saved.display") as display,
    ):
        ui._ipython_display_()
        assert ui._repr_mimebundle_()[1] == metadata
    assert display.call_args_list[0].kwargs["metadata"] == metadata
    ui.close()
