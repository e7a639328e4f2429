"""The `runtime` section: where and how fast. No stage depends on it."""

from pydantic import Field

from reid_core.config.section import InputPath, Section


class RuntimeSettings(Section):
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:[0-9]+)?)$")
    processes: int = Field(default=1, ge=1, le=64)
    workers: int | None = Field(default=None, ge=1, le=256)
    memory_gb: float = Field(default=4.0, ge=0)
    block_size: int = Field(default=1024, ge=1)
    checkpoint_seconds: float = Field(default=60.0, ge=0)
    checkpoint_dir: InputPath | None = None
