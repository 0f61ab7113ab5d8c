import json
from dataclasses import replace

import pytest
from support.sightings import starter
from support.stored import own_settings
from typer.testing import CliRunner

from stream_ids.cli import build
from stream_ids.errors import StreamIdsError
from stream_ids.models.bundle import save_model
from stream_ids.runtime.store.models import ModelRegistry


def shown(*arguments, **settings):
    variables = {f"STREAM_IDS_{name.upper()}": str(value) for name, value in settings.items()}
    command = ["models", "show", *map(str, arguments)]
    result = CliRunner().invoke(build(), command, env=variables, catch_exceptions=False)
    return json.loads(result.stdout)["version"]


@pytest.fixture
def other():
    return replace(starter(), provenance={"made": "for a test"})


def test_show_needs_no_redis_for_the_starter_or_a_folder(other, tmp_path):
    save_model(other, tmp_path)
    assert shown() == shown("starter", model=tmp_path) == starter().version
    assert shown(tmp_path) == shown(model=tmp_path) == other.version != starter().version
    with pytest.raises(StreamIdsError, match="cannot load a model from mistyped"):
        shown("mistyped")
    with pytest.raises(StreamIdsError, match="needs Redis"):
        shown(other.version)


def test_show_follows_promotion_and_rollback(other, redis_url):
    registry = ModelRegistry(own_settings(redis_url))
    deployment = {"redis_url": redis_url, "app_id": registry.settings.app_id}
    assert shown(**deployment) == starter().version
    registry.activate(other, None)
    assert shown(**deployment) == shown(other.version[:6], **deployment) == other.version
    registry.rollback()
    assert shown(**deployment) == starter().version
