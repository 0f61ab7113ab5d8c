"""Settings, from `STREAM_IDS_*` variables or a TOML file. Variables win."""

import os
import tomllib
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from pydantic_settings import SettingsError as SourceError

from stream_ids.errors import SettingsError
from stream_ids.runtime.security import Security

PREFIX = "STREAM_IDS_"
DEFAULT_FILE = Path("stream-ids.toml")
PRIVATE_RANGES = "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,169.254.0.0/16,fc00::/7,fe80::/10"


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _network(value: Any) -> IPv4Network | IPv6Network:
    return ip_network(str(value), strict=False)


Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]
Network = Annotated[IPv4Network | IPv6Network, BeforeValidator(_network)]
Listed = BeforeValidator(_split)


class Settings(BaseSettings, Security):
    """Each field is described in docs/settings.md."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    brokers: Annotated[tuple[str, ...], NoDecode, Listed, Field(min_length=1)] = ("localhost:9092",)
    app_id: Topic = "stream-ids"
    flow_topics: Annotated[tuple[Topic, ...], NoDecode, Listed, Field(min_length=1)] = ("flows",)
    verdict_topic: Topic = "verdicts"
    incident_topic: Topic = "incidents"
    reject_topic: Topic = "rejects"
    label_topic: Topic | None = None
    partitions: int = Field(default=8, ge=1, le=256)
    session_timeout_s: float = Field(default=15, ge=6, le=600)
    stall_timeout_s: float = Field(default=120, ge=5)
    embedded_broker: bool = False
    block_rows: int = Field(default=16_384, ge=1, le=65_536)

    model: Path | None = None
    device: Literal["auto", "cpu", "gpu"] = "auto"
    home_nets: Annotated[tuple[Network, ...], NoDecode, Listed] = PRIVATE_RANGES  # type: ignore[assignment]
    field_map: dict[str, str] = {}
    pair_wait_s: float = Field(default=30, gt=0, le=3600)

    learn_every_s: float = Field(default=60, gt=0)
    rules_file: Path | None = None
    never_block: Annotated[tuple[Network, ...], NoDecode, Listed] = ()
    incident_format: Literal["native", "ecs", "ocsf"] = "native"
    incident_idle_s: float = Field(default=3600, gt=0)
    incident_retention_days: float = Field(default=30, gt=0)
    max_stored_incidents: int = Field(default=200_000, ge=1)

    @model_validator(mode="after")
    def _topics_are_usable(self) -> Self:
        outputs = (self.verdict_topic, self.incident_topic, self.reject_topic)
        names = [*set(self.flow_topics), *outputs, self.label_topic]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"each topic needs a name of its own, but two are {twice.pop()}")
        if self.label_topic and not self.redis_url:
            raise ValueError("LABEL_TOPIC needs REDIS_URL, where candidate models are kept")
        return self

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, *_: Any, **sources: Any) -> Any:
        return sources["env_settings"], sources["init_settings"]


def load_settings() -> Settings:
    """Read the file that `STREAM_IDS_CONFIG` names, else `./stream-ids.toml` if there is one."""
    named = os.environ.get(f"{PREFIX}CONFIG")
    path = Path(named or DEFAULT_FILE)
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}
        return Settings(**{name.lower(): value for name, value in stored.items()})
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise SettingsError(f"cannot read the settings file {path}: {error}") from None
    except SourceError as error:
        raise SettingsError(f"bad setting: {error}; give it as JSON") from None
    except ValidationError as error:
        problems = [
            f"{PREFIX}{str(problem['loc'][0]).upper()}: {problem['msg']}"
            if problem["loc"]
            else problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        raise SettingsError("bad setting: " + "; ".join(problems)) from None
