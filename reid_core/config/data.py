"""The `data` section."""

from reid_core.config.section import InputPath, Section

DEMO_SOURCE = "inputs/synthetic.yaml"


class DataSettings(Section):
    source: InputPath = DEMO_SOURCE
