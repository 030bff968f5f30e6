"""What the launcher has asked for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

_MARK = "_slicerun_is_sharded"


@dataclass
class Plan:
    sharding: str
    checkpoints: bool
    is_used: bool = False

    def take_on(self, model: Any) -> bool:
        """False for a model that it has already been applied to."""
        is_new = not getattr(model, _MARK, False)
        setattr(model, _MARK, True)
        self.is_used = True
        return is_new
