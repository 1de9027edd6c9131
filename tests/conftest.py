import os

import pytest
from hypothesis import settings

from sonolens import Pipeline
from sonolens_training import samples
from sonolens_training.benchmark.harness import serving

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """No test reads the user's settings, or touches their token and certificate."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SONOLENS_")]:
            patch.delenv(name)
        patch.setenv("SONOLENS_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline()


@pytest.fixture(scope="session")
def screen():
    return samples.scanner_screen(samples.heart())


@pytest.fixture(scope="session")
def photo(screen):
    return samples.photo_of(screen)


@pytest.fixture(scope="session")
def video():
    return samples.heart_video(40)


@pytest.fixture(scope="session")
def server():
    with serving() as running:
        yield running
