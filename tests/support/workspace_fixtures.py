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
    return finished.copy_to(tmp_path / "my project")


@pytest.fixture
def untrained(workspace):
    """A copy in which nothing after prepare has ever run."""
    return workspace.forget_training()
