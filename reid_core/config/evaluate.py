"""The `evaluate` section."""

from typing import Literal

from pydantic import Field

from reid_core.config.frame_gap import DEFAULT_FRAME_GAP
from reid_core.config.section import Section


class EvaluateSettings(Section):
    max_rank: int = Field(default=50, ge=1, le=10_000)
    min_frame_gap: int = Field(default=DEFAULT_FRAME_GAP, ge=1)
    ap: Literal["mean", "trapezoid"] = "mean"
