"""The system's Firefox, driven through WebDriver BiDi.

Playwright needs a Firefox of its own making, or BiDi commands that the ESR lacks. This has the few
of its methods that `lab.Notebook` and `screen` call, and real mouse and key events.
"""

import json
import re
import shutil
import subprocess
from contextlib import closing, contextmanager
from itertools import count
from types import SimpleNamespace

import websocket
from screen import eventually

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
KEYS = {"Enter": "\ue007", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
_SECONDS = 90


class Page:
    def __init__(self, connection):
        self._connection, self._ids, self._listeners = connection, count(), {}
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._in_tab("browsingContext.setViewport", viewport={"width": 1440, "height": 1100})

    def _call(self, method, **params):
        number = next(self._ids)
        self._connection.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._connection.recv())).get("id") != number:
            if "console" in self._listeners:  # the only events are the log's, exceptions included
                entry = message["params"]
                self._listeners["console"](SimpleNamespace(type=entry["level"], text=entry["text"]))
        assert message["type"] == "success", message
        return message["result"]

    def _in_tab(self, method, **params):
        return self._call(method, context=self._context, **params)

    def on(self, event, listener):
        self._listeners[event] = listener

    def goto(self, url):
        self._in_tab("browsingContext.navigate", url=url, wait="complete")

    def evaluate(self, code, argument=None):
        """The value of an expression, or of a function called with ``argument``."""
        expression = f"""(async (given) => JSON.stringify(
          (await (typeof given === "function" ? given({json.dumps(argument)}) : given)) ?? null
        ))({code})"""
        target = {"context": self._context}
        answer = self._call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def wait_for_function(self, code):
        def check():
            assert self.evaluate(code), code

        eventually(check, _SECONDS)

    def locator(self, selector):
        return Locator(self, selector)

    def type(self, *keys):
        """Press keys, each a character or one of `KEYS`."""
        actions = [
            {"type": kind, "value": KEYS.get(key, key)}
            for key in keys
            for kind in ("keyDown", "keyUp")
        ]
        self._in_tab(
            "input.performActions", actions=[{"type": "key", "id": "k", "actions": actions}]
        )

    def mouse(self, *actions):
        source = {"type": "pointer", "id": "m", "actions": list(actions)}
        self._in_tab("input.performActions", actions=[source])


class Locator:
    def __init__(self, page, selector, at=0):
        self.page, self.selector = page, selector
        self._all = f"[...document.querySelectorAll({json.dumps(selector)})]"
        self._node = f"{self._all}[{at}]"

    @property
    def first(self):
        return self.nth(0)

    def nth(self, at):
        return Locator(self.page, self.selector, at)

    def wait_for(self, state="attached"):
        self.page.wait_for_function(f"Boolean({self._node})")

    def evaluate(self, function, argument=None):
        self.wait_for()
        return self.page.evaluate(f"(argument) => ({function})({self._node}, argument)", argument)

    def all_inner_texts(self):
        return self.page.evaluate(f"{self._all}.map((node) => node.innerText)")

    def _point(self, share):
        """A move of the mouse to a share of the way across."""
        box = self.evaluate(
            "(node) => (node.scrollIntoView({ block: 'nearest' }), node.getBoundingClientRect())"
        )
        x, y = box["x"] + share * box["width"], box["y"] + box["height"] / 2
        return {"type": "pointerMove", "x": round(x), "y": round(y)}

    def click(self, clicks=1):
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.page.mouse(self._point(0.5), *press * clicks)

    def drag(self, start, end):
        rest = {"type": "pause", "duration": 600}  # in which the filmstrip arrives
        self.page.mouse(self._point(start), rest, {"type": "pointerDown", "button": 0})
        self.page.mouse(self._point(end) | {"duration": 300}, {"type": "pointerUp", "button": 0})


@contextmanager
def firefox(profile):
    """A page in a headless Firefox that can look up no host's name."""
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')
    log = profile / "firefox.log"
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--remote-debugging-port", "0"], stdout=output, stderr=output
        )

    def address():
        found = re.search(r"listening on (ws://127\.0\.0\.1:\d+)", log.read_text())
        assert found, log.read_text()
        return f"{found[1]}/session"

    try:
        url = eventually(address, _SECONDS)
        with closing(websocket.create_connection(url, _SECONDS, suppress_origin=True)) as socket:
            yield Page(socket)
    finally:
        process.terminate()
        process.wait(30)
