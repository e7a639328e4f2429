"""The `report` section."""

from pydantic import Field

from reid_core.config.section import Section, Seed


class ReportSettings(Section):
    queries: int = Field(default=12, ge=0, le=200)
    seed: Seed = 0
