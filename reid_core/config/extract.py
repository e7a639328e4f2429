"""The `extract` section."""

from pydantic import Field

from reid_core.config.section import Precision, Section


class ExtractSettings(Section):
    precision: Precision = "auto"
    batch_size: int = Field(default=64, ge=1)
