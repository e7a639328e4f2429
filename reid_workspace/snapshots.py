"""What a run starts from: a git tree, and the commit that its experiment will lie on."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from typing import Self

from reid_core.errors import BadInput
from reid_workspace.repository import GitFailed, Repository
from tasks.stage import paths

EXPERIMENTS = "refs/exps/*/*/"
CODE_FOLDERS = ("reid_core", "reid_cli", "reid_server", "reid_workspace", "tasks", "flows")
RUN_FILES = (str(paths.PARAMS), str(paths.LOCK), str(paths.METRICS.parent))


@dataclass(frozen=True)
class Experiment:
    name: str
    ref: str


@dataclass(frozen=True)
class Snapshot:
    tree: str
    baseline: str

    @classmethod
    def of_workspace(cls, repository: Repository) -> Self:
        """Take the tracked files as they are, and new code. Other files may be secrets or data."""
        head = repository.head()
        if head is None:
            raise BadInput(
                f"An experiment starts from a commit, and {repository.root} has none. "
                "Run `git init` and commit, or use `reid init`."
            )
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            users_index = repository.root / repository.git("rev-parse", "--git-path", "index")
            shutil.copy2(users_index, index["GIT_INDEX_FILE"])
            repository.git("add", "--update", environment=index)
            wanted = [*CODE_FOLDERS, *RUN_FILES]
            if new := repository.git(
                "ls-files", "-z", "--others", "--exclude-standard", "--", *wanted
            ):
                repository.git("add", "--", *new.rstrip("\0").split("\0"), environment=index)
            return cls(repository.git("write-tree", environment=index), head)

    @classmethod
    def of_revision(cls, repository: Repository, revision: str) -> Self:
        commit = commit_of(repository, revision)
        return cls(commit, commit)

    @classmethod
    def of_experiment(cls, repository: Repository, name: str, remote: str | None) -> Self:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise BadInput(f"{name!r} is not an experiment's name. `dvc exp list` shows them.")
        if remote:
            for ref in repository.git("ls-remote", remote, EXPERIMENTS + name).split()[1::2]:
                repository.fetch(remote, ref)
        refs = _experiments(repository, name)
        if len(refs) != 1:
            raise BadInput(
                f"{len(refs)} experiments are called {name}. Take the name from the log of the "
                "run that made it, or from `dvc exp list --all-commits`."
            )
        return cls(refs[0], "".join(refs[0].split("/")[2:4]))


def save_experiment(repository: Repository, title: str, snapshot: Snapshot) -> Experiment:
    """Commit a tree as a DVC experiment. `dvc exp save` would record stale stages as current."""
    # The same run made again is the same experiment, and another never takes its name.
    name = re.sub(r"[^a-z0-9]+", "-", f"{title.lower()[:60]}-{snapshot.tree[:6]}").lstrip("-")
    ref = f"refs/exps/{snapshot.baseline[:2]}/{snapshot.baseline[2:]}/{name}"
    if not repository.git("for-each-ref", ref):
        commit = repository.git(
            *("commit-tree", "--no-gpg-sign", "-p", snapshot.baseline, "-m", title, snapshot.tree),
            environment=repository.identity(),
        )
        repository.git("update-ref", ref, commit)
    return Experiment(name, ref)


def keep_uncommitted_run(repository: Repository, title: str) -> str | None:
    """Save settings and results that no commit holds as an experiment, and return its name."""
    if repository.head() is None or not repository.git("status", "--porcelain", "--", *RUN_FILES):
        return None
    return save_experiment(repository, title, Snapshot.of_workspace(repository)).name


def commit_of(repository: Repository, name: str) -> str:
    """Return the commit of a hash, branch, tag or DVC experiment."""
    try:
        return repository.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GitFailed:
        refs = _experiments(repository, name) if repository.head() else []
    if len(refs) > 1:
        raise BadInput(
            f"{len(refs)} experiments are called {name}. Give its hash from `dvc exp list -A`."
        )
    if not refs:
        raise BadInput(
            f"git knows no revision {name}. Name a commit, branch, tag or DVC experiment."
        )
    return repository.git("rev-parse", refs[0])


def _experiments(repository: Repository, name: str) -> list[str]:
    refs = repository.git("for-each-ref", "--format=%(refname)", EXPERIMENTS + name).split()
    return [
        ref for ref in refs if ref.endswith(f"/{name}") and not ref.startswith("refs/exps/exec/")
    ]
