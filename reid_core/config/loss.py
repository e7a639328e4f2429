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
    focal_tversky: float = Field(default=0.0, ge=0)
    tversky_alpha: float = Field(default=0.7, ge=0)
    tversky_beta: float = Field(default=0.3, ge=0)
    tversky_gamma: float = Field(default=0.75, gt=0)
    itm: bool = True
    itm_cross_entropy: float = Field(default=0.05, ge=0)
    itm_focal_tversky: float = Field(default=0.0, ge=0)

    @model_validator(mode="after")
    def _has_a_term(self) -> Self:
        itm_weight = self.itm and (self.itm_cross_entropy or self.itm_focal_tversky)
        if not (
            self.triplet
            or self.curricular_face
            or self.cross_entropy
            or self.focal_tversky
            or itm_weight
        ):
            raise ValueError("every term has weight 0; raise one")
        if self.itm_focal_tversky and not self.itm:
            raise ValueError("itm_focal_tversky needs the module; set itm to true")
        return self

    def check_branches(self, branches: int) -> None:
        if self.itm and branches == 1:
            raise BadInput(
                "The Integration Training Module joins two branches. "
                "Set loss.itm to false, or model.branches to 2."
            )
