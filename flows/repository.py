"""Calling git."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

STAND_IN_IDENTITY = {"NAME": "reid", "EMAIL": "reid@localhost"}


class GitFailed(RuntimeError):
    pass


def without_credentials(text: str) -> str:
    """Drops `user:token@` from http addresses and others that hold a password."""
    return re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@|(?:(?<=http://)|(?<=https://))[^/@\s]*@", "", text)


@dataclass(frozen=True)
class Repository:
    root: Path

    def git(self, *arguments: str, environment: Mapping[str, str] | None = None) -> str:
        done = subprocess.run(
            ["git", "--literal-pathspecs", *arguments],
            cwd=self.root,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **(environment or {})},
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )
        if done.returncode:
            problem = done.stderr.decode(errors="replace").strip()
            raise GitFailed(without_credentials(f"git {arguments[0]} failed: {problem}"))
        return os.fsdecode(done.stdout).removesuffix("\n")

    def head(self) -> str | None:
        """None before the first commit, and outside git."""
        try:
            return self.git("rev-parse", "--verify", "HEAD")
        except GitFailed:
            return None

    def has_edits(self) -> bool:
        return bool(self.git("--no-optional-locks", "status", "--porcelain", "--untracked=no"))

    def identity(self) -> dict[str, str]:
        """The environment that lets git commit where the user has told it no name."""
        try:
            for role in ("AUTHOR", "COMMITTER"):
                self.git("var", f"GIT_{role}_IDENT")
        except GitFailed:
            return {
                f"GIT_{role}_{part}": value
                for role in ("AUTHOR", "COMMITTER")
                for part, value in STAND_IN_IDENTITY.items()
            }
        return {}
