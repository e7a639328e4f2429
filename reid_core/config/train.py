"""The `train` section."""

from typing import Annotated, Literal

from pydantic import Field

from reid_core.config.section import Precision, Section, Seed

Fraction = Annotated[float, Field(ge=0, le=1)]
LEAST_SIDE = 32  # which every backbone takes
Rate = Annotated[float, Field(ge=0)]


class TrainSettings(Section):
    epochs: int = Field(default=120, ge=0)
    min_steps: int = Field(default=0, ge=0)
    max_steps: int | None = Field(default=None, ge=0)
    identities_per_batch: int = Field(default=16, ge=2)
    images_per_identity: int = Field(default=4, ge=2)
    optimizer: str = "adam"
    lr: float = Field(default=3.5e-4, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    head_lr: Rate | None = None
    head_weight_decay: Rate | None = None
    norm_lr: Rate | None = None
    norm_weight_decay: Rate | None = None
    schedule: Literal["steps", "cosine", "linear"] = "steps"
    warmup: Fraction = 0.08333333
    warmup_shape: Literal["stairs", "linear"] = "stairs"
    decay_at: list[Fraction] = Field(default=[0.33333333, 0.58333333])
    flip: Fraction = 0.5
    pad: int = Field(default=10, ge=0, le=128)
    erase: Fraction = 0.5
    start_scale: float = Field(default=1.0, ge=0.25, le=1)
    grow_at: Fraction = 0.65
    labels: Literal["identities", "tracks"] = "identities"
    relink_at: list[Fraction] = Field(default=[0.1, 0.25, 0.45, 0.7])
    keep: Literal["last", "best"] = "last"
    precision: Precision = "auto"
    seed: Seed = 0

    def start_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the images' size before they grow."""
        height, width = (
            max(round(side * self.start_scale), LEAST_SIDE) for side in (height, width)
        )
        return height, width

    @property
    def batch_size(self) -> int:
        return self.identities_per_batch * self.images_per_identity
