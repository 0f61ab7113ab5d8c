import pytest
from support.browser import chromium, watched_page
from support.console import running
from support.stored import own_settings


@pytest.fixture
def console(redis_url):
    with running(own_settings(redis_url, never_block="198.51.100.0/24")) as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened
