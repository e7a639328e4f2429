"""A copy of the project in which the real DVC runs the real stages."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from reid_core.config.overrides import parse_overrides
from reid_core.config.params import write_params
from reid_core.storage.yaml_file import read_yaml
from reid_workspace.request import Request

PROJECT = Path(__file__).parents[2]
PROJECT_FILES = [
    *("flows", "reid_cli", "reid_core", "reid_server", "reid_workspace", "tasks", "inputs"),
    *("pyproject.toml", "README.md", "prefect.toml", "prefect.yaml"),
    "reid-pin.yaml",
    *("dvc.yaml", "params.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"),
]
STAGES = ["prepare", "train", "extract", "calibrate", "rerank", "evaluate", "report"]
ALL_STAGES = ["validate", *STAGES]
# The demo's network for three epochs of four steps.
TINY = {"train.epochs": 3, "train.identities_per_batch": 4, "train.images_per_identity": 2}
KILL_EVERYTHING = "os.killpg(0, 9)"


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, target)


def eventually(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return result


def tripwire(process, event, subject, action, count=1):
    """Environment variables that arm the tripwire in tests/support/startup."""
    wire = {
        "process": process,
        "event": event,
        "subject": subject,
        "action": action,
        "count": count,
    }
    return {"TRIPWIRE": json.dumps(wire)}


@dataclass
class Outcome:
    status: int
    output: str

    @property
    def ran(self):
        """The stages that ran, but for validate, which runs after any edit."""
        return re.findall(r"Running stage '(?!validate)(\w+)'", self.output)


@dataclass
class Workspace:
    root: Path
    programs: Path = Path(sys.executable).parent

    @classmethod
    def create(cls, root):
        for name in PROJECT_FILES:
            copy(PROJECT / name, root / name)
        workspace = cls(root)
        workspace.run("git", "init", "--quiet")
        workspace.run("git", "config", "user.name", "tests")
        workspace.run("git", "config", "user.email", "tests@example.invalid")
        return workspace

    def __truediv__(self, name):
        return self.root / name

    def environment(self):
        return os.environ | {
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "CUDA_VISIBLE_DEVICES": "",
            "PREFECT_HOME": str(self.root.with_name("prefect-home")),
            "DVC_SITE_CACHE_DIR": str(self.root.with_name("dvc-site-cache")),
        }

    def run(self, *command, check=True, env=None):
        process = self.start(*command, env=env)
        output, _ = process.communicate(timeout=900)
        assert not (check and process.returncode), output
        return Outcome(process.returncode, output)

    def start(self, *command, env=None):
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=self.environment() | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,  # so that KILL_EVERYTHING ends this command alone
            # A suite that was started in the background would hand down an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def processes(self):
        """The command lines of all that runs in this workspace."""
        return [
            " ".join(process.info["cmdline"])
            for process in psutil.process_iter(["cwd", "cmdline"])
            if process.info["cwd"] and Path(process.info["cwd"]).is_relative_to(self.root)
        ]

    def copy_to(self, root):
        return Workspace(shutil.copytree(self.root, root))

    def forget_training(self):
        lock = (self / "dvc.lock").read_text()
        (self / "dvc.lock").write_text(lock[: lock.index("\n  train:") + 1])
        for name in (".dvc/cache/runs", "metrics", "artifacts/model"):
            shutil.rmtree(self / name)
        return self

    def repro(self, *targets, **options):
        return self.run("dvc", "repro", *targets, **options)

    def use_tiny(self, settings=None, source="data/market"):
        """Write params.yaml as `reid use` would, without the time that a process takes."""
        typed = (f"{key}={value}" for key, value in (TINY | (settings or {})).items())
        request, file = Request("demo", source, parse_overrides(typed)), self / "params.yaml"
        write_params(file, request.params(read_yaml(file), self.root))

    def commit(self, tag=None):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--no-gpg-sign", "--allow-empty", "-m", tag or "A run")
        if tag:
            self.run("git", "tag", "--no-sign", tag)

    def append(self, name, text):
        with (self / name).open("a") as stream:
            stream.write(text)

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text
        (self / name).write_text(text.replace(old, new, 1))

    def stale_stages(self):
        return list(json.loads(self.run("dvc", "status", "--json").output))

    def declared(self, stage):
        return read_yaml(self / "dvc.yaml")["stages"][stage]

    def metrics(self):
        return json.loads((self / "metrics/eval.json").read_text())

    def weights(self):
        return (self / "artifacts/model/model.safetensors").read_bytes()

    def checkpoints(self):
        return list(self.root.glob(".dvc/reid-checkpoints/*/checkpoint.pt"))
