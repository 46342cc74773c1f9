import pytest
from playwright.sync_api import expect

from benchmarks.lab import chromium, jupyterlab

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def lab(tmp_path_factory, require):
    require(chromium(), "Chromium on the PATH, or in VOCAT_CHROMIUM")
    with pytest.MonkeyPatch.context() as patch:
        # ipywidgets sends changes in a set's order. This seed puts a value before its new range.
        patch.setenv("PYTHONHASHSEED", "1")
        with jupyterlab(tmp_path_factory.mktemp("lab")) as opener:
            yield opener


@pytest.fixture
def run(lab):
    """``run(name)`` runs a notebook. Afterwards, any error that its kernel sent fails the test."""
    opened = []

    def run_notebook(name):
        opened.append(lab(name))
        opened[-1].run_all()
        return opened[-1]

    yield run_notebook
    for notebook in opened:
        assert notebook.errors() == []
        notebook.page.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        notebook.page.close()
