"""The `report` section."""

from pydantic import Field

from reid_core.config.section import Section, Seed


class ReportSettings(Section):
    queries: int = Field(default=12, ge=0, le=24)
    images: bool = True
    seed: Seed = 0
