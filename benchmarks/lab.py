"""Jupyter's servers in a browser, started as a user would: for tests and a benchmark."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import nbformat
import psutil

PATIENCE = 120  # Seconds. Only a failure waits that long.
_CURRENT = "window.jupyterapp?.shell.currentWidget"
# ipywidgets never shows a callback's error on the page, but the kernel still sends it.
_LISTEN = """() => {
    window.kernelErrors = [];
    const session = window.jupyterapp.shell.currentWidget.sessionContext;
    session.iopubMessage.connect((_, {header, content}) => {
        const text = JSON.stringify(content), kind = header.msg_type;
        if (kind === "error" || (kind === "stream" && text.includes("Traceback")))
            window.kernelErrors.push(text);
    });
}"""
_EVALUATE = """async (expression) => {
    const kernel = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel;
    const user_expressions = {answer: `__import__("IPython").display.JSON([${expression}])`};
    const reply = await kernel.requestExecute({code: "", user_expressions}).done;
    const answer = reply.content.user_expressions.answer;
    if (answer.status !== "ok") throw answer.evalue;
    return answer.data["application/json"][0];
}"""


class Notebook:
    """A notebook open in JupyterLab."""

    def __init__(self, page, address, name):
        self.page = page
        page.goto(f"{address}/lab/workspaces/{name}/tree/{name}.ipynb?token=test&reset")
        page.wait_for_function(f"{_CURRENT}?.sessionContext?.session?.kernel?.status === 'idle'")
        page.evaluate(_LISTEN)

    def command(self, name, **arguments):
        script = "async ([name, given]) => !!(await jupyterapp.commands.execute(name, given))"
        return self.page.evaluate(script, [name, arguments])

    def run_all(self):
        assert self.command("notebook:run-all-cells"), self.errors()

    def save(self):
        self.page.evaluate(f"{_CURRENT}.context.save()")

    def close(self):
        self.page.evaluate(f"{_CURRENT}.sessionContext.shutdown()")
        self.page.close()

    def evaluate(self, expression):
        """The value of a Python expression in the notebook's kernel, through JSON."""
        return self.page.evaluate(_EVALUATE, expression)

    def errors(self):
        self.evaluate("0")  # The kernel answers in order, so every callback has run by now.
        return self.page.evaluate("window.kernelErrors.splice(0)")


def widget(page, name):
    box = page.locator(f".vocat.{name}").first
    box.scroll_into_view_if_needed()
    return box


def new_page(browser, width=1250, **options):
    page = browser.new_page(viewport={"width": width, "height": 1000}, **options)
    page.set_default_timeout(1000 * PATIENCE)
    return page


def chromium_path():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("VOCAT_CHROMIUM") or next(filter(None, found), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path())


def write_notebook(path, *cells):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = list(map(nbformat.v4.new_code_cell, cells))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)


def server(folder, python=sys.executable, *, plain=False):
    """Runs ``vocat lab`` on ``folder/chapters``, and yields a function that reads one of its pages.

    ``plain`` runs ``jupyter lab`` instead, with the notebooks' default settings.
    """
    settings = {"apputils-extension/notification": {"fetchNews": "false"}}
    if not plain:
        settings["notebook-extension/tracker"] = {"windowingMode": "none"}  # Draw hidden cells too.
    home = folder / ("plain-settings" if plain else "settings")
    for name, values in settings.items():
        path = home / f"@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    options = [
        "--allow-root",
        "--ip=127.0.0.1",
        "--IdentityProvider.token=test",
        "--LabApp.expose_app_in_browser=True",
        f"--LabApp.user_settings_dir={home}",
        f"--LabApp.workspaces_dir={folder / 'workspaces'}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    program = ["jupyterlab"] if plain else ["vocat", "lab"]
    return _serving([python, "-m", *program, folder / "chapters", *options], folder, "api")


def voila(folder):
    """The same for Voilà."""
    line = [sys.executable, "-m", "voila", folder / "chapters", "--Voila.ip=127.0.0.1"]
    return _serving([*line, "--token=test"], folder, "voila/tree")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(line, **options):
    process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield
    finally:
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def eventually(attempt):
    """The first true result of a function that may find nothing listening yet."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"Nothing came of {attempt}")


@contextmanager
def _serving(line, folder, first_page):
    port, opener = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(page):
        with opener.open(f"{fetch.address}/{page}?token=test", timeout=PATIENCE) as reply:
            return reply.read()

    fetch.address = f"http://127.0.0.1:{port}"
    # Which notebooks are trusted is recorded there, apart from the user's own record.
    environment = os.environ | {"JUPYTER_DATA_DIR": str(folder / "jupyter")}
    with running([*line, "--no-browser", f"--port={port}"], cwd=folder, env=environment):
        eventually(lambda: fetch(first_page))
        yield fetch
