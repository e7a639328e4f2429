"""The `rerank` section."""

from pydantic import Field

from reid_core.config.section import Section


class RerankSettings(Section):
    k1: int = Field(default=20, ge=1, le=200)
    k2: int = Field(default=6, ge=1, le=200)
    lambda_: float = Field(default=0.3, ge=0, le=1, alias="lambda")
