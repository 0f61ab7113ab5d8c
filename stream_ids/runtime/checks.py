"""What `stream-ids check` looks at, in the order in which a flow meets it. It changes nothing."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from redis import RedisError

from stream_ids.alerts.rules import load_rules
from stream_ids.errors import BrokerError, StreamIdsError
from stream_ids.models.bundle import load_model
from stream_ids.models.device import resolve_device
from stream_ids.pipeline.inputs import decoder_for
from stream_ids.runtime.cluster import Cluster
from stream_ids.runtime.settings import Settings, load_settings
from stream_ids.runtime.store.activity import ActivityStore
from stream_ids.runtime.store.models import ModelRegistry
from stream_ids.runtime.topics import Topics


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def findings() -> Iterator[Finding]:
    try:
        settings = load_settings()
    except StreamIdsError as error:
        yield Finding("FAIL", "settings", str(error))
        return
    yield Finding("ok", "settings", f"application {settings.app_id}")
    checks: dict[str, Callable[[Settings], Iterator[Finding]]] = {
        "device": _device,
        "model": _model,
        "rules": _rules,
        "broker": _kafka,
        "redis": _redis,
    }
    for subject, check in checks.items():
        try:
            yield from check(settings)
        except (StreamIdsError, RedisError) as error:
            yield Finding("FAIL", subject, str(error))


def _device(settings: Settings) -> Iterator[Finding]:
    yield Finding("ok", "device", resolve_device(settings.device).name)


def _model(settings: Settings) -> Iterator[Finding]:
    model = load_model(settings.model, "cpu")
    decoder_for(model, settings.field_map)
    where = settings.model or "the starter model"
    yield Finding("ok", "model", f"{where}, version {model.version}: {', '.join(model.classes)}")


def _rules(settings: Settings) -> Iterator[Finding]:
    if settings.rules_file:
        yield Finding(
            "ok", "rules", f"{len(load_rules(settings.rules_file))} in {settings.rules_file}"
        )


def _redis(settings: Settings) -> Iterator[Finding]:
    if not settings.redis_url:
        yield Finding("note", "redis", "not set: there is no console and no model registry")
        return
    status, registry = ActivityStore(settings).status(), ModelRegistry(settings)
    yield Finding(
        "ok", "redis", f"{len(status.workers)} workers, {status.records_per_s:,.0f} records/s"
    )
    for warning in status.warnings:
        yield Finding("note", "traffic", warning)
    if version := registry.active():
        yield Finding("ok", "registry", f"the workers run {registry.load(version).version} instead")


def _kafka(settings: Settings) -> Iterator[Finding]:
    cluster, topics = Cluster(settings), Topics(settings)
    counts = cluster.partition_counts()
    yield Finding("ok", "broker", ",".join(settings.brokers))
    for name in settings.flow_topics:
        if name in counts:
            lag = sum(cluster.lag(topics.ingest_group, cluster.partitions([name])).values())
            yield Finding("ok", "flow topic", f"{name}: {counts[name]} partitions, {lag:,} unread")
        else:
            yield Finding(
                "note", "flow topic", f"{name} does not exist; the worker will wait for it"
            )
    owned = topics.owned(cluster.routed_partitions() or settings.partitions)
    if present := [name for name in owned if name in counts]:
        yield Finding("ok", "topics", ", ".join(present))
    try:
        cluster.create(owned, rehearse=True)
        missing = Finding("note", "topics", "the worker will create")
    except BrokerError as error:
        yield Finding("FAIL", "topics", str(error))
        missing = Finding("FAIL", "topics", "run kafka-topics.sh --create")
    for name, (partitions, config) in owned.items():
        if name not in counts:
            options = "".join(f" --config {key}={value}" for key, value in config.items())
            text = f"{missing.text} --topic {name} --partitions {partitions}{options}"
            yield missing._replace(text=text)
