"""A real Jupyter kernel, driven as a notebook drives it."""

import ast
import dataclasses
import sys
from pathlib import Path

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

PACKAGES = Path(__file__).resolve().parents[2] / "python"


@dataclasses.dataclass
class Cell:
    stdout: str = ""
    stderr: str = ""
    displays: list = dataclasses.field(default_factory=list)  # each version of each, as text
    value: str | None = None
    error: str | None = None  # "Type: message"
    traceback: str = ""

    def add(self, kind, content):
        if kind == "stream":
            setattr(self, content["name"], getattr(self, content["name"]) + content["text"])
        elif kind in ("display_data", "update_display_data"):
            self.displays.append(content["data"]["text/plain"])
        elif kind == "execute_result":
            self.value = content["data"]["text/plain"]
        elif kind == "error":
            self.error = f"{content['ename']}: {content['evalue']}"
            self.traceback = "\n".join(content["traceback"])


class Kernel:
    """`wrapper` is a command that the kernel runs under."""

    def __init__(self, slicerun, *wrapper):
        self.mark = str(slicerun.folder)
        self._manager = KernelManager(connection_file=str(slicerun.folder / "kernel.json"))
        self._manager._kernel_spec = KernelSpec(
            argv=[*wrapper, sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
            interrupt_mode="message",  # the kernel then signals its own process group
        )
        env = {
            "PYTHONPATH": str(PACKAGES),
            "SLICERUN": slicerun.path,
            "IPYTHONDIR": str(slicerun.folder / ".ipython"),
        }
        self._manager.start_kernel(env={**slicerun.env, **env}, cwd=slicerun.folder)
        self._client = self._manager.client()

    def __enter__(self):
        self._client.start_channels()
        self._client.wait_for_ready(120)
        # Only what the kernel starts from now on has the mark.
        self.run(f"%env MARK={self.mark}\n%colors nocolor")
        self.pid = self.evaluate("__import__('os').getpid()")
        return self

    def __exit__(self, *_):
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)

    def attempt(self, code, until=lambda cell: False):
        """Runs a cell to its end, or until the condition holds."""
        self._request = self._client.execute(code, stop_on_error=False)
        return self._follow(Cell(), until)

    def interrupt(self, cell):
        assert not cell.error, cell
        self._manager.interrupt_kernel()
        return self._follow(cell, lambda _: False)

    def run(self, code):
        cell = self.attempt(code)
        assert not cell.error, f"{cell.stdout}\n{cell.stderr}\n{cell.traceback}"
        return cell

    def evaluate(self, expression):
        return ast.literal_eval(self.run(f"print(repr({expression}))").stdout)

    def _follow(self, cell, until):
        while not until(cell):
            message = self._client.get_iopub_msg(timeout=600)
            if message["parent_header"].get("msg_id") != self._request:
                continue
            if message["content"].get("execution_state") == "idle":
                break
            cell.add(message["msg_type"], message["content"])
        return cell
