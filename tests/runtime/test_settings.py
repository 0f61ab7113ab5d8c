import re
from pathlib import Path

import pytest

from stream_ids.errors import SettingsError
from stream_ids.runtime import redis_client
from stream_ids.runtime.security import SECRETS
from stream_ids.runtime.settings import Settings, load_settings


@pytest.fixture
def load(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def with_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"STREAM_IDS_{name}", value)
        return load_settings()

    return with_variables


def test_variables_win_over_the_file_and_lists_may_be_written_either_way(load):
    Path("stream-ids.toml").write_text('APP_ID = "filed"\nflow_topics = ["a", "b"]\ndevice = "gpu"')
    settings = load(DEVICE="cpu", BROKERS="one:1, two:2", HOME_NETS="192.0.2.7/24 2001:db8::/32")
    assert (settings.app_id, settings.flow_topics, settings.device) == ("filed", ("a", "b"), "cpu")
    assert settings.brokers == ("one:1", "two:2")
    assert list(map(str, settings.home_nets)) == ["192.0.2.0/24", "2001:db8::/32"]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"DEVICE": "tpu"}, "STREAM_IDS_DEVICE"),
        ({"HOME_NETS": "10.0.0.0/33"}, "STREAM_IDS_HOME_NETS.*10.0.0.0/33"),
        ({"VERDICT_TOPIC": "flows"}, "two are flows"),
        ({"FIELD_MAP": "a=b"}, "field_map.*JSON"),
        ({"CONFIG": "absent.toml"}, "absent.toml"),
        ({"SASL_USERNAME": "u", "SASL_PASSWORD": "hunter2"}, "does not use SASL"),
        ({"SECURITY_PROTOCOL": "sasl_ssl", "SASL_PASSWORD": "hunter2"}, "needs SASL_USERNAME"),
        ({"SASL_PASSWORD_FILE": "absent"}, "cannot read SASL_PASSWORD_FILE absent"),
        ({"SSL_CA_FILE": __file__}, "does not use TLS"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(load, variables, message):
    with pytest.raises(SettingsError, match=message) as refusal:
        load(**variables)
    assert "hunter2" not in str(refusal.value)


def test_a_misspelt_name_in_the_file_is_refused(load):
    Path("stream-ids.toml").write_text('broker = "there:9092"')
    with pytest.raises(SettingsError, match="STREAM_IDS_BROKER:"):
        load()


def test_a_secret_comes_from_a_file_and_stays_out_of_the_settings_text(load):
    Path("password").write_text("hunter2\n")
    settings = load(SECURITY_PROTOCOL="SASL_SSL", SASL_USERNAME="u", SASL_PASSWORD_FILE="password")
    assert settings.librdkafka_options()["sasl.password"] == "hunter2"
    assert "hunter2" not in repr(settings)


def test_a_bad_redis_url_is_not_quoted(load):
    with pytest.raises(SettingsError) as refusal:
        redis_client.connect(load(REDIS_URL="redis://:hunter2@host:port"))
    assert "hunter2" not in str(refusal.value)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    documented = {name.lower() for name in re.findall(r"^\| `([A-Z_]+)`", page, re.MULTILINE)}
    assert documented == set(Settings.model_fields) - {f"{name}_file" for name in SECRETS}
