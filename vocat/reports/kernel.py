"""A Jupyter kernel that runs one chapter after another, and so imports its libraries once."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from vocat.runtime import LIBRARY_THREADS
from vocat.runtime.parallel import HEADLESS, thread_count


class Kernel(AsyncKernelManager):
    """papermill starts it when it is not running, and leaves it to us to close."""

    def __init__(self, beside: Path | None = None) -> None:
        """A notebook may import modules from the folder ``beside``, as it does in JupyterLab."""
        # With no folders to search, "python3" is this interpreter and never a user's own kernel.
        super().__init__(
            kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[])
        )
        self._clients: list[Any] = []
        self._is_ours = beside is None
        self._settings = dict.fromkeys(("VOCAT_JOBS", *LIBRARY_THREADS), str(thread_count()))
        self._settings[HEADLESS] = "1"
        if beside:
            folders = str(beside), os.environ.get("PYTHONPATH")
            self._settings["PYTHONPATH"] = os.pathsep.join(filter(None, folders))

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        options["extra_arguments"] = [*options.get("extra_arguments", []), "--log-level=CRITICAL"]
        await super().start_kernel(**options, env=os.environ | self._settings)

    def client(self, **options: Any) -> Any:
        self._close_clients()
        self._clients.append(super().client(**options))
        return self._clients[-1]

    def terminate(self) -> None:
        """From any thread. The chapter that is running then fails."""
        with suppress(OSError, AttributeError, TypeError):
            if self.has_kernel:
                os.kill(self.provisioner.pid, signal.SIGTERM)  # type: ignore[union-attr]

    def close(self) -> None:
        self._close_clients()
        if self.has_kernel:
            # A polite exit takes seconds. Only a user's notebook may still have files open.
            run_sync(self.shutdown_kernel)(now=self._is_ours)

    def _close_clients(self) -> None:
        while self._clients:
            self._clients.pop().stop_channels()
