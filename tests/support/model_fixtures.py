from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    from tests.support.models import write_model  # torch, which most tests do without

    return write_model(tmp_path_factory.mktemp("models") / "model")


@pytest.fixture
def crops(tmp_path, monkeypatch):
    """Three people's folders, in a current folder that is no workspace."""
    from tests.support.models import write_crops

    monkeypatch.chdir(tmp_path)
    return write_crops(Path("crops"), [f"{person}/{n}.jpg" for person in "abc" for n in range(3)])


@pytest.fixture
def embed(reid, model, crops):
    def run(*options, source=crops, out="g.parquet", model=model):
        return reid("embed", source, "--out", out, "--model", model, *options)

    return run


@pytest.fixture
def search(reid, model, crops):
    def run(*arguments, gallery="g.parquet", model=model):
        return reid("search", *arguments, "--gallery", gallery, "--model", model)

    return run
