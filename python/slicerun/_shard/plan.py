"""What the launcher has asked for."""

from __future__ import annotations

from typing import NamedTuple


class Plan(NamedTuple):
    sharding: str
    checkpoints: bool
