import pytest
from playwright.sync_api import expect

from benchmarks.lab import PATIENCE, chromium, chromium_path

expect.set_options(timeout=1000 * PATIENCE / 2)


@pytest.fixture(scope="module")
def browser(require):
    require(chromium_path(), "Chromium on the PATH, or in VOCAT_CHROMIUM")
    with chromium() as launched:
        yield launched
