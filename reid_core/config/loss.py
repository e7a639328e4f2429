"""The `loss` section. A term at weight 0 is left out."""

import math
from typing import Self

from pydantic import Field, model_validator

from reid_core.config.section import Section
from reid_core.errors import BadInput


class LossSettings(Section):
    triplet: float = Field(default=1.0, ge=0)
    normalize_triplet: bool = False
    curricular_face: float = Field(default=0.05, ge=0)
    margin: float = Field(default=0.4, ge=0, lt=math.pi / 2)
    scale: float = Field(default=30.0, gt=0)
    cross_entropy: float = Field(default=0.0, ge=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    itm: bool = True
    itm_cross_entropy: float = Field(default=0.05, ge=0)

    @model_validator(mode="after")
    def _has_a_term(self) -> Self:
        itm_weight = self.itm_cross_entropy if self.itm else 0
        if not (self.triplet or self.curricular_face or self.cross_entropy or itm_weight):
            raise ValueError("every term has weight 0; raise one")
        return self

    def check_branches(self, branches: int) -> None:
        if self.itm and branches == 1:
            raise BadInput(
                "The Integration Training Module joins two branches. "
                "Set loss.itm to false, or model.branches to 2."
            )
