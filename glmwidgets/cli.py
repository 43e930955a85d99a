"""The ``glmwidgets`` command."""

import argparse
import importlib.util
import os
import shutil
import sys
from itertools import islice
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


def _divided(arguments: list[str], flags: set[str]) -> tuple[list[str], list[str]]:
    """Our arguments, and JupyterLab's. An option that is none of its ``flags`` has a value."""
    own, theirs, rest = [], [], iter(arguments)
    for argument in rest:
        if argument in ("-h", "--help") or not argument.startswith("-"):
            own.append(argument)
            continue
        theirs.append(argument)
        if "=" not in argument and argument.lstrip("-") not in flags:
            theirs += islice(rest, 1)
    return own, theirs


def main(arguments: list[str] | None = None) -> None:
    """Copy the notebooks and start JupyterLab on the tour."""
    parser = argparse.ArgumentParser(prog="glmwidgets")
    demo = parser.add_subparsers(required=True, dest="command").add_parser(
        "demo",
        help="open the tour in JupyterLab",
        epilog="Other options, such as --port 9999, go to JupyterLab.",
    )
    demo.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("glmwidgets-demo"),
        help="where the notebooks are copied",
    )
    given = sys.argv[1:] if arguments is None else arguments
    if importlib.util.find_spec("jupyterlab") is None:
        parser.parse_known_args(given)  # which answers --help
        sys.exit(f"The demo needs JupyterLab: {sys.executable} -m pip install jupyterlab")
    from jupyter_server.serverapp import ServerApp
    from jupyterlab.labapp import LabApp

    own, for_jupyter = _divided(given, {*LabApp.flags, *ServerApp().flags})
    options = parser.parse_args(own)
    try:
        tour = copy_notebooks(options.folder)[0]
    except OSError as error:
        sys.exit(f"Cannot copy the notebooks to {options.folder}: {error.strerror}.")
    os.chdir(options.folder)
    if (
        hasattr(os, "geteuid") and os.geteuid() == 0
    ):  # as in a container; it listens on loopback only
        for_jupyter.append("--allow-root")
    # Without root_dir, one in the user's configuration would hide the tour.
    settings = [f"--ServerApp.root_dir={Path.cwd()}", f"--LabApp.default_url=/lab/tree/{tour.name}"]
    LabApp.launch_instance(["--ip=127.0.0.1", *settings, *for_jupyter])
