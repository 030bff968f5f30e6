"""The exceptions that a launch raises in the notebook."""

from __future__ import annotations


class LaunchError(RuntimeError):
    """The job was refused, or failed without an exception of its own."""

    __module__ = "slicerun"

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # the exit status of `slicerun launch`, if it ran


class WorkerTraceback(Exception):
    """The `__cause__` of an exception that a task raised."""

    def __init__(self, rank: int, text: str) -> None:
        super().__init__(rank, text)
        self.rank = rank
        self.text = text

    def __str__(self) -> str:
        return f"on rank {self.rank}\n{self.text.rstrip()}"
