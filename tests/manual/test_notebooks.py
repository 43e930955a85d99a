"""The notebooks and the manual's examples run, from the checkout and as installed."""

import inspect
import os
import re
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import nbformat
import pytest

import glmwidgets as gw
from glmwidgets.cli import copy_notebooks

ROOT = Path(__file__).parents[2]
# Fails a cell that draws an error into a widget or prints a warning.
RUN = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], 4)
notebook.cells.append(nbformat.v4.new_code_cell('''
import gc, glmwidgets
from glmwidgets.widgets.modules import Caption
assert not [each.error for each in gc.get_objects() if type(each) is Caption and each.error]
print(glmwidgets.__file__)'''))
nbclient.execute(notebook, store_widget_state=False)
outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
warned = [output.text for output in outputs if output.get("name") == "stderr"]
assert not warned, warned
print(outputs[-1].text)
"""


def execute(path, **options):
    return subprocess.check_output([sys.executable, "-c", RUN, path], text=True, **options)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, request):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") for cell in cells)
    assert any("<details><summary>Answer" in cell.source for cell in cells)
    for link in re.findall(
        r"\]\((.*?)\)", "".join(c.source for c in cells if c.cell_type == "markdown")
    ):
        assert (path.parent / link).exists(), link
    if "downloads" in cells[0].source:
        request.getfixturevalue("downloads")
    execute(path)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_tour(tmp_path, source, unavailable):
    if source == "git" and not (ROOT / ".git").exists():
        unavailable("This is not a git checkout.")
    pip, flags = (
        [sys.executable, "-m", "pip", "-q"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.check_call([*pip, "wheel", *flags, "-w", tmp_path, ROOT])
        package = next(tmp_path.glob("*.whl"))
    subprocess.check_call([*pip, "install", *flags, "--target", tmp_path / "site", package])
    tour = next(tmp_path.glob("site/glmwidgets/bundled/notebooks/01_*"))
    imported = execute(tour, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert imported.startswith(str(tmp_path))


def test_an_executed_notebook_exports_each_widget_as_one_picture():
    source = """
import glmwidgets as gw
data = gw.load("Diabetes")
gw.explore(gw.models.GLMRegressor(), data[["age", "bmi"]], data.progression)"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    options = ["--stdin", "--stdout", "--to", "html", "--execute"]
    command = [sys.executable, "-m", "nbconvert", *options]
    command.append("--ExecutePreprocessor.store_widget_state=False")
    html = subprocess.check_output(command, input=nbformat.writes(notebook), text=True)
    assert html.count('<img alt="Contributions"') == 1
    assert html.count("Run this cell to make them live") == 1


def test_the_demo_never_overwrites(tmp_path):
    tour = copy_notebooks(tmp_path)[0]
    tour.write_text("my work")
    assert copy_notebooks(tmp_path)[0].read_text() == "my work"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.stem
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
def test_the_manuals_examples_run_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?(.*?)\)", text):
        headings = re.findall(rb"^#+ (.*)", (page.parent / file).read_bytes(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(rb"[^a-z ]", b"", h.lower()).decode().replace(" ", "-") for h in headings
        ]


def test_the_reference_has_every_public_name_with_its_real_arguments():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in gw.__all__ + gw.models.__all__ if name not in text] == []
    for line in (line for line in text.splitlines() if line.startswith("| `")):
        owner = getattr(gw, re.match(r"\| `(\w*)", line)[1], None)
        for name, arguments in re.findall(r"`([\w.]+)\((.*?)\)`", line):
            home = next(h for h in (owner, gw, gw.models) if hasattr(h, name.split(".")[0]))
            real = [
                each
                for each in inspect.signature(attrgetter(name)(home)).parameters
                if each != "self"
            ]
            assert arguments == ", ".join(real), name


def test_the_improving_notebook_reaches_what_it_promises(downloads):
    scope = {}
    for cell in nbformat.read(ROOT / "notebooks" / "08_improving_a_model.ipynb", 4).cells:
        exec(cell.source if cell.cell_type == "code" else "", scope)
    first, *_, tuned, gam = (ex.accuracy().loc["Test", "D2"] for ex in scope["steps"].values())
    assert 0.4 < first < 0.5 < 0.9 < tuned < gam
    for step, column in zip(list(scope["steps"])[1:4], ["hr", "workingday", "temp"], strict=True):
        assert step.endswith(column)
