"""Firefox, driven through WebDriver BiDi. Playwright can drive only a patched build of its own."""

import json
import shutil
from contextlib import closing, contextmanager

import websocket

from benchmarks.lab import PATIENCE, eventually, free_port, running

KEYS = {"ArrowRight": "\ue014", "Home": "\ue011", "Enter": "\ue007"}


class Page:
    """The few methods of Playwright's page that the tests need."""

    def __init__(self, connection):
        self.connection = connection
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        self.connection.send(json.dumps({"id": 0, "method": method, "params": parameters}))
        reply = json.loads(self.connection.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, address):
        self.send("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def evaluate(self, script, argument=None):
        call = f"""(async (value) => JSON.stringify(
            await (typeof value === "function" ? value({json.dumps(argument)}) : value) ?? null
        ))({script})"""
        target = {"context": self.context}
        reply = self.send("script.evaluate", expression=call, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def wait_for_function(self, script):
        eventually(lambda: self.evaluate(script))

    def press(self, selector, key):
        self.wait_for_function(f"!!document.querySelector({selector!r})")
        self.evaluate(f"document.querySelector({selector!r}).focus()")
        strokes = [{"type": kind, "value": KEYS[key]} for kind in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": strokes}
        self.send("input.performActions", context=self.context, actions=[keyboard])


def firefox_path():
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def firefox(profile):
    port = free_port()
    options = ["--headless", "--profile", profile, f"--remote-debugging-port={port}"]

    def connect():
        address = f"ws://127.0.0.1:{port}/session"
        return websocket.create_connection(
            address, PATIENCE, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )

    with running([firefox_path(), *options]), closing(eventually(connect)) as connection:
        yield Page(connection)
