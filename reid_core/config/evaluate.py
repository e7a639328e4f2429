"""The `evaluate` section."""

from pydantic import Field

from reid_core.config.section import Section


class EvaluateSettings(Section):
    max_rank: int = Field(default=50, ge=1, le=10_000)
