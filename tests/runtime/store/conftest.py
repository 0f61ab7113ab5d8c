import pytest
from support.stored import fake_redis, own_settings


@pytest.fixture(scope="session", params=["redis", "fakeredis"])
def url(request):
    if request.param == "redis":
        yield request.getfixturevalue("redis_url")
    else:
        with fake_redis() as address:
            yield address


@pytest.fixture
def settings(url):
    return own_settings(url)
