"""A real Jupyter server on loopback, driven through Chromium. The benchmarks use it too."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
_JUPYTERLAB = (sys.executable, "-m", "jupyterlab")
_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
}
# Holds every WebSocket message back, in order, by half the round trip each way.
_DELAY = """
const Socket = WebSocket, later = (action) => window.roundTrip ? setTimeout(action, window.roundTrip / 2) : action();
window.WebSocket = class extends Socket {
  send(data) { later(() => super.send(data)); }
  set onmessage(handler) { super.onmessage = (event) => later(() => handler(event)); }
};
"""
# What anywidget says of a script that takes over two seconds to load. Ours works all the same.
_LATE_SCRIPT = "[anywidget] Failed to initialize model"
_EXECUTE = """async (code) => {
  const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
  const future = kernel.requestExecute({ code, store_history: false });
  let text = "";
  future.onIOPub = ({ content }) => { text += content.text ?? content.traceback?.join("\\n") ?? ""; };
  return [(await future.done).content.status, text];
}"""


class Notebook:
    """An open notebook."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self._log(error.stack or str(error)))
        page.on("console", lambda m: m.type == "error" and self._log(m.text))

    def _log(self, error):
        if _LATE_SCRIPT not in error:
            self.errors.append(error)

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([n, a]) => { await jupyterapp.commands.execute(n, a); }", [name, arguments]
        )

    def run_all(self):
        self.command("notebook:run-all-cells")
        failures = self.page.locator(".jp-OutputArea-output[data-mime-type$='stderr']")
        assert failures.all_inner_texts() == []

    def run(self, code):
        """Run code in the kernel, and return what it prints."""
        status, text = self.page.evaluate(_EXECUTE, code)
        assert status == "ok", text
        return text

    def value(self, expression):
        return json.loads(self.run(f"print(__import__('json').dumps({expression}))"))

    def delay(self, milliseconds):
        self.page.evaluate(f"window.roundTrip = {milliseconds}")

    def close(self):
        self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
        self.page.context.close()


class Lab:
    def __init__(self, folder, url, token, browser):
        self.folder, self.url, self.token, self.browser = folder, url, token, browser
        self._numbers = count()

    def page(self, width=1440, height=900):
        """A blank page that can reach nothing but this server."""
        page = self.browser.new_context(viewport={"width": width, "height": height}).new_page()
        page.set_default_timeout(30_000)
        page.route(
            lambda url: not url.startswith((self.url, "blob:", "data:")), lambda r: r.abort()
        )
        return page

    def visit(self, path, **size):
        page = self.page(**size)
        page.add_init_script(_DELAY)
        notebook = Notebook(page)
        page.goto(f"{self.url}/{path}?token={self.token}")
        notebook.wait_for_kernel()
        notebook.errors.clear()  # JupyterLab's own, from starting up
        return notebook

    def open(self, *cells, route="lab/workspaces/w{}/tree", before=None, **size):
        """A new notebook with these cells, all run. ``before`` is JavaScript to run first."""
        number = next(self._numbers)
        write_notebook(self.folder / f"notebook{number}.ipynb", *cells)
        notebook = self.visit(f"{route.format(number)}/notebook{number}.ipynb", **size)
        if before is not None:
            notebook.page.evaluate(before)
        notebook.run_all()
        return notebook


def write_notebook(path, *cells):
    cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    document = nbformat.v4.new_notebook(cells=cells)
    document.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(document, path)


@contextmanager
def jupyterlab(folder: Path, command=_JUPYTERLAB, cwd=None):
    """A server, and Chromium to visit it with."""
    with jupyter_server(folder, command, cwd) as (url, token), sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield Lab(folder, url, token, browser)


@contextmanager
def jupyter_server(folder: Path, command=_JUPYTERLAB, cwd=None):
    """Gives the server's address and token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    private = folder / ".jupyter"
    for plugin, settings in _SETTINGS.items():
        path = (
            private / "config/lab/user-settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    app = {"open_browser": False, "expose_app_in_browser": True}
    config = {
        "ServerApp": {"ip": "127.0.0.1", "port": port, "allow_root": True},
        "IdentityProvider": {"token": token},
        "LabApp": app | {"news_url": None, "extension_manager": "readonly"},
        "JupyterNotebookApp": app,
        "Voila": {"ip": "127.0.0.1", "port": port, "open_browser": False},
    }
    for name in ("jupyter_lab_config", "jupyter_notebook_config", "voila"):
        (private / f"config/{name}.json").write_text(json.dumps(config))
    names = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython"}
    environment = os.environ | {name: str(private / part) for name, part in names.items()}
    url, log = f"http://127.0.0.1:{port}", private / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=cwd or folder, env=environment, stdout=output, stderr=output
        )
    try:
        for _ in range(3000):
            assert server.poll() is None, log.read_text()
            try:
                socket.create_connection(("127.0.0.1", port)).close()
                break
            except OSError:
                time.sleep(0.1)
        yield url, token
    finally:
        server.terminate()
        server.wait(30)
