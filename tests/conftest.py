import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.support.workspace_fixtures",
    "tests.support.s3_fixtures",
    "tests.support.data_fixtures",
    "tests.support.model_fixtures",
]

# Whatever servers and accounts the developer uses, the tests use their own.
for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_"))]:
    del os.environ[name]
os.environ.update(
    AWS_CONFIG_FILE=str(Path(__file__).parent / "support/aws-config"),
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="a-dummy-secret-key",
    AWS_EC2_METADATA_DISABLED="true",
    DVC_NO_ANALYTICS="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    DO_NOT_TRACK="1",
    ORT_DISABLE_TELEMETRY="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
)
startup = str(Path(__file__).parent / "support/startup")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")]))
# With this set, each of several hundred processes would compile the project anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
if "PYTEST_XDIST_WORKER" in os.environ:
    # Threads that spin while another worker has their core slow both down many times over.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """`make check` leaves out what needs a whole run, or the large reference files."""
    for item in items:
        if {"finished", "clone", "reference"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["REID_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def reference():
    if "REID_REFERENCE_DIR" not in os.environ:
        pytest.skip("REID_REFERENCE_DIR is not set")
    return Path(os.environ["REID_REFERENCE_DIR"])


@pytest.fixture
def reid(monkeypatch, capsys):
    """Run the `reid` command in this process; gives (exit status, stdout, stderr)."""
    from reid_cli.app import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["reid", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
