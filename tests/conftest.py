import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data, which is not part of the project."""
    folder = os.environ.get("EIGENDECODE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EIGENDECODE_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EIGENDECODE_CACHE", str(tmp_path_factory.mktemp("cache")))
        for source in ("NEUROVAULT", "PUBLISHED", "ENIGMA"):  # no test may reach a real host
            patch.setenv(f"EIGENDECODE_{source}_URL", "offline:")
        yield


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: cli("predict", ...) gives (exit code, out, err)."""
    from eigendecode.cli import main

    def run(*arguments):
        code = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run
