"""Calling git."""

import io
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reid_core.errors import BadInput

STAND_IN_IDENTITY = {"NAME": "reid", "EMAIL": "reid@localhost"}


class GitFailed(BadInput):
    """git's own message names the cause."""


def without_credentials(text: str) -> str:
    """Drop `user:token@` from http addresses, and from others that hold a password."""
    return re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@|(?:(?<=http://)|(?<=https://))[^/@\s]*@", "", text)


@dataclass(frozen=True)
class Repository:
    root: Path

    def git(self, *arguments: str, environment: Mapping[str, str] | None = None) -> str:
        """Run git, and return its output."""
        return os.fsdecode(self._call(arguments, environment or {})).removesuffix("\n")

    def files_at(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """Return the files at or under `paths`, as `commit` holds them."""
        listing = self.git("ls-tree", "-r", "-z", commit, "--", *paths).split("\0")
        entries = [entry.partition("\t") for entry in listing if " blob " in entry]
        objects = "".join(f"{about.split()[2]}\n" for about, _, _ in entries)
        stream = io.BytesIO(self._call(("cat-file", "--batch"), {}, objects.encode()))
        files = {}
        for _, _, name in entries:
            size = int(stream.readline().split()[2])
            files[name] = stream.read(size + 1)[:-1]
        return files

    def _call(
        self, arguments: Sequence[str], environment: Mapping[str, str], given: bytes = b""
    ) -> bytes:
        done = subprocess.run(
            ["git", "--literal-pathspecs", *arguments],
            cwd=self.root,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **environment},
            capture_output=True,
            input=given,
        )
        if done.returncode:
            problem = done.stderr.decode(errors="replace").strip()
            raise GitFailed(without_credentials(f"git {arguments[0]} failed: {problem}"))
        return done.stdout

    def fetch(self, remote: str, ref: str) -> None:
        """Copy a remote's ref to the same name here."""
        self.git("fetch", "--no-write-fetch-head", remote, f"+{ref}:{ref}")

    def head(self) -> str | None:
        """Return the commit checked out, or None before the first commit and outside git."""
        try:
            return self.git("rev-parse", "--verify", "HEAD")
        except GitFailed:
            return None

    def check_is_top(self, activity: str) -> None:
        """Refuse a workspace that lies in a subfolder of its repository."""
        if prefix := self.git("rev-parse", "--show-prefix"):
            raise BadInput(
                f"{activity} needs the workspace at the top of its git repository, and this one "
                f"lies in {prefix}. Give it a repository of its own, as `reid init` does."
            )

    def has_edits(self) -> bool:
        return bool(self.git("--no-optional-locks", "status", "--porcelain", "--untracked=no"))

    def identity(self) -> dict[str, str]:
        """Return the environment that lets git commit where the user has told it no name."""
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
