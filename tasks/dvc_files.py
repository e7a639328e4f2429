"""What is needed of DVC's own files, for code that must run without DVC."""

import configparser
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reid_core.config.yaml_file import read_yaml
from tasks.stage import paths


def cache_folder(workspace: Path) -> Path:
    config, folder = configparser.ConfigParser(interpolation=None), workspace / ".dvc"
    config.read([folder / "config", folder / "config.local"], encoding="utf-8")
    chosen = config.get("cache", "dir", fallback="cache").strip("\"'")
    return (folder / Path(chosen).expanduser()).resolve()


def locked_stages(workspace: Path) -> dict[str, Any]:
    lock = workspace / paths.LOCK
    return dict(read_yaml(lock).get("stages", {})) if lock.exists() else {}


def prepared_source(stages: Mapping[str, Any]) -> str:
    """The data.source that dvc.lock's `stages` record, if any."""
    params = stages.get("prepare", {}).get("params", {}).get(str(paths.PARAMS), {})
    return str(params.get("data", {}).get("source", ""))


def file_hash(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def folder_hash(files: Mapping[str, bytes]) -> str:
    """What dvc.lock holds for a folder of these files, named from its top."""
    listing = [{"md5": file_hash(files[name]), "relpath": name} for name in sorted(files)]
    return file_hash(json.dumps(listing).encode()) + ".dir"
