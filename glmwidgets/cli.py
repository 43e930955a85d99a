"""The ``glmwidgets`` command."""

import argparse
import importlib.util
import os
import shutil
import sys
from pathlib import Path

from glmwidgets.assets import NOTEBOOKS


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the bundled notebooks, keeping any that are already there. The tour is first."""
    folder.mkdir(parents=True, exist_ok=True)
    copies = {source: folder / source.name for source in sorted(NOTEBOOKS.glob("*.ipynb"))}
    for source, copy in copies.items():
        if not os.path.lexists(copy):
            shutil.copyfile(source, copy)
    return list(copies.values())


def main(arguments: list[str] | None = None) -> None:
    """Copy the notebooks and start JupyterLab on the tour."""
    parser = argparse.ArgumentParser(prog="glmwidgets")
    demo = parser.add_subparsers(required=True, dest="command").add_parser(
        "demo", help="open the tour in JupyterLab", epilog="Other --options go to JupyterLab."
    )
    demo.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("glmwidgets-demo"),
        help="where the notebooks are copied",
    )
    options, for_jupyter = parser.parse_known_args(arguments)
    if importlib.util.find_spec("jupyterlab") is None:
        sys.exit(f"The demo needs JupyterLab: {sys.executable} -m pip install jupyterlab")
    try:
        tour = copy_notebooks(options.folder)[0]
    except OSError as error:
        sys.exit(f"Cannot copy the notebooks to {options.folder}: {error.strerror}.")
    os.chdir(options.folder)
    if (
        hasattr(os, "geteuid") and os.geteuid() == 0
    ):  # as in a container; it listens on loopback only
        for_jupyter.append("--allow-root")
    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(
        ["--ip=127.0.0.1", f"--LabApp.default_url=/lab/tree/{tour.name}", *for_jupyter]
    )
