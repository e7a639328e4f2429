"""Reading YAML with the parser that DVC uses, so that both see the same values."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from reid_core.errors import BadInput


def read_yaml(path: Path, parser: YAML | None = None) -> dict[str, Any]:
    try:
        values = (parser or YAML(typ="safe")).load(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(
            f"Cannot read {path} ({error.strerror}). Run this in the folder that holds dvc.yaml."
        ) from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except YAMLError as error:
        raise BadInput(f"{path} is not valid YAML. Correct it:\n{error}") from error
    if not isinstance(values, dict):
        raise BadInput(f"{path} should hold `name: value` lines.")
    return values
