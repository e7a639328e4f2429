import shutil

import pytest

from tests.support.market import write_market
from tests.support.workspace import STAGES, Workspace


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A tiny run, complete and committed. Tests only read it."""
    workspace = Workspace.create(tmp_path_factory.mktemp("finished") / "project")
    write_market(workspace / "data/market")
    workspace.use_tiny()
    assert workspace.repro().ran == STAGES
    workspace.commit()
    return workspace


@pytest.fixture
def workspace(finished, tmp_path):
    """A copy of `finished` to change."""
    return Workspace(shutil.copytree(finished.root, tmp_path / "my project"))


@pytest.fixture
def untrained(workspace):
    """A copy in which nothing after prepare has ever run."""
    lock = (workspace / "dvc.lock").read_text()
    (workspace / "dvc.lock").write_text(lock[: lock.index("\n  train:") + 1])
    for name in (".dvc/cache/runs", "metrics", "artifacts/model"):
        shutil.rmtree(workspace / name)
    return workspace
