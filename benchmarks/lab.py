"""JupyterLab, started as a user would start it, in Chromium: for the tests and one benchmark."""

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

# ipywidgets never shows a callback's error on the page, but the kernel still sends it.
_LISTEN = """async () => {
    const session = window.jupyterapp.shell.currentWidget.sessionContext;
    await session.ready;
    window.kernelErrors = [];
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
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


class Notebook:
    def __init__(self, page, address):
        self.page = page
        page.goto(address)
        page.wait_for_function(
            f"{_KERNEL}?.status === 'idle'",
            timeout=120_000,
        )
        page.evaluate(_LISTEN)

    def run_all(self):
        assert self.page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')"), (
            self.errors()
        )

    def evaluate(self, expression):
        """The value of a Python expression in the notebook's kernel, through JSON."""
        return self.page.evaluate(_EVALUATE, expression)

    def errors(self):
        self.evaluate("0")  # The kernel answers in order, so every callback has run by now.
        return self.page.evaluate("window.kernelErrors")

    def widget(self, name):
        box = self.page.locator(f".vocat.{name}").first
        box.scroll_into_view_if_needed()
        return box

    def nudge(self, box, control, key="ArrowRight", times=1):
        for _ in range(times):
            box.locator(f".vocat-{control} .noUi-handle").press(key)

    def choose(self, box, control, label):
        box.locator(f".vocat-{control} select").select_option(label=label)


def chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("VOCAT_CHROMIUM") or next(filter(None, found), None)


def write_notebook(path, code):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel), path
    )


@contextmanager
def jupyterlab(folder):
    """Yields ``lab``, where ``lab(name)`` opens a notebook from ``lab.folder``."""
    from playwright.sync_api import sync_playwright

    with server(folder) as fetch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())

        def open_notebook(name):
            page = browser.new_page(viewport={"width": 1250, "height": 1000})
            place = f"lab/workspaces/{name[:2]}/tree/{name}.ipynb?token=test&reset"
            return Notebook(page, f"{fetch.address}/{place}")

        open_notebook.folder = folder / "chapters"
        yield open_notebook


@contextmanager
def server(folder, python=sys.executable):
    """Runs ``vocat lab``, and yields a function that reads one of its pages."""
    settings = {
        "notebook-extension/tracker": '{"windowingMode": "none"}',  # Render cells off screen too.
        "apputils-extension/notification": '{"fetchNews": "false"}',
    }
    for name, text in settings.items():
        path = folder / f"settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(text, encoding="utf-8")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=test",
        "--LabApp.expose_app_in_browser=True",
        f"--LabApp.user_settings_dir={folder / 'settings'}",
        f"--LabApp.workspaces_dir={folder / 'workspaces'}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(page):
        with opener.open(f"{fetch.address}/{page}?token=test", timeout=60) as reply:
            return reply.read()

    fetch.address = f"http://127.0.0.1:{port}"
    line = [python, "-m", "vocat", "lab", folder / "chapters", *options]
    process = psutil.Popen(line, cwd=folder, stderr=subprocess.DEVNULL)
    try:
        _wait_for(fetch)
        yield fetch
    finally:
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _wait_for(fetch):
    for _ in range(600):
        try:
            return fetch("api")
        except OSError:
            time.sleep(0.2)
    raise TimeoutError("JupyterLab did not start")
