import os
from pathlib import Path

import pytest
from hypothesis import settings

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("STREAM_IDS_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of a real broker."""
    from support.service import local_kafka

    with local_kafka(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture
def service(kafka, tmp_path):
    """Topics of this test's own, and a way to start workers on them."""
    from support.service import Service

    with Service(kafka, tmp_path) as deployment:
        yield deployment


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """A real Redis. Tests keep apart by using an `app_id` of their own."""
    from support.service import RedisServer

    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url
