"""Settings as people type them: KEY=VALUE."""

from collections.abc import Iterable

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from reid_core.errors import BadInput

# Taken as typed: a folder may be called 2024 or `a #1`.
PATH_KEYS = ("data.source", "model.init_from")


def parse_overrides(assignments: Iterable[str]) -> dict[str, object]:
    overrides: dict[str, object] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise BadInput(f"{assignment} has no value. Write KEY=VALUE, like train.epochs=2.")
        try:
            overrides[key] = text if key in PATH_KEYS else YAML(typ="safe").load(text)
        except YAMLError as error:
            raise BadInput(f"Cannot read the value in {assignment}. Write it as YAML.") from error
    return overrides
