"""The worker against a real broker that demands TLS, passwords and permissions."""

import subprocess

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from support.parity import write_log
from support.service import WORKER, RedisServer, Service, free_port, local_kafka, wait_for

from stream_ids.demo.simulator import scenario
from stream_ids.runtime import redis_client
from stream_ids.runtime.settings import Settings

PASSWORD = "correct-horse"
JAAS = "org.apache.kafka.common.security.{} required {};"


def issue(folder, name, *options, key=("-nodes",)):
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-days", "2", *key, *options]
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run([*command, *files], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    for authority in ("ca", "other-ca"):
        issue(folder, authority, "-addext", "keyUsage=critical,keyCertSign")
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue(folder, "server", *leaf, "-addext", "subjectAltName=IP:127.0.0.1")
    issue(folder, "client", *leaf, key=("-passout", f"pass:{PASSWORD}"))
    both = (folder / "server.key").read_text() + (folder / "server.pem").read_text()
    (folder / "keystore.pem").write_text(both)
    (folder / "password").write_text(PASSWORD + "\n")
    return folder


@pytest.fixture(scope="module")
def broker(pki, tmp_path_factory):
    """Addresses by protocol. Plain text and certificates may do anything; `ids` needs ACLs."""
    addresses = {name: f"127.0.0.1:{free_port()}" for name in ("SSL", "SASL_SSL")}
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pki / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pki / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": JAAS.format(
            "plain.PlainLoginModule", f'user_ids="{PASSWORD}"'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": JAAS.format(
            "scram.ScramLoginModule", ""
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    options = [f"--listener={name}://{address}" for name, address in addresses.items()]
    options += [f"--set={name}={value}" for name, value in properties.items()]
    with local_kafka(tmp_path_factory.mktemp("kafka"), *options) as plain:
        admin = AdminClient({"bootstrap.servers": plain})
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("ids", scram, PASSWORD.encode())
        admin.alter_user_scram_credentials([user])["ids"].result()
        yield addresses | {"PLAINTEXT": plain}


def sasl(broker, pki, mechanism, **changes):
    return {
        "brokers": broker["SASL_SSL"],
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": mechanism,
        "sasl_username": "ids",
        "sasl_password_file": pki / "password",
        "ssl_ca_file": pki / "ca.pem",
    } | changes


def allow(service, kind, name, *operations, pattern="LITERAL"):
    admin = AdminClient({"bootstrap.servers": service.options["brokers"]})
    resource = ResourceType[kind], name, ResourcePatternType[pattern]
    bindings = [
        AclBinding(*resource, "User:ids", "*", AclOperation[operation], AclPermissionType.ALLOW)
        for operation in operations
    ]
    for creation in admin.create_acls(bindings).values():
        creation.result()


def allow_as_documented(service):
    """The table in docs/security.md, without the right to create topics."""
    settings = service.settings
    allow(service, "TOPIC", service.flow_topic, "READ")
    allow(service, "TOPIC", settings.incident_topic, "READ", "WRITE")
    for topic in (settings.verdict_topic, settings.reject_topic):
        allow(service, "TOPIC", topic, "WRITE")
    allow(service, "TOPIC", f"{settings.app_id}-", "READ", "WRITE", "DELETE", pattern="PREFIXED")
    allow(service, "GROUP", settings.app_id, "READ", pattern="PREFIXED")


def scores_a_log(service, **options):
    log = write_log(service.folder / "conn.log", scenario("port_scan", 300))
    assert service.cli("publish", log).returncode == 0
    worker = service.start_worker([*WORKER, "--loglevel", "debug"], **options).ready()
    service.settle(300)
    wait_for(lambda: service.count(service.settings.incident_topic), "an incident")
    assert worker.stop() == 0
    assert len(service.verdicts()) == 300
    assert PASSWORD not in worker.log
    assert "authorization failed" not in worker.log.lower()


def test_mutual_tls(broker, pki, tmp_path):
    with Service(broker["PLAINTEXT"], tmp_path) as service:
        scores_a_log(
            service,
            brokers=broker["SSL"],
            security_protocol="SSL",
            ssl_ca_file=pki / "ca.pem",
            ssl_cert_file=pki / "client.pem",
            ssl_key_file=pki / "client.key",
            ssl_key_password_file=pki / "password",
        )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_with_only_the_documented_permissions(broker, pki, tmp_path, mechanism):
    options = sasl(broker, pki, mechanism)
    with Service(broker["PLAINTEXT"], tmp_path) as service:
        allow_as_documented(service)
        checked, owned = service.cli("check", **options), service.topics.owned(8)
        assert checked.returncode == 1
        assert all(f"--topic {name} " in checked.stdout for name in owned)
        service.cluster.create(owned)
        scores_a_log(service, **options)


def test_a_label_topic_that_may_not_be_read_is_reported(broker, pki, redis_url, tmp_path):
    with Service(broker["PLAINTEXT"], tmp_path, partitions=1) as service:
        topic = f"{service.settings.app_id}.labels"
        service.cluster.create(service.topics.owned(1) | {topic: (1, {})})
        allow_as_documented(service)
        allow(service, "TOPIC", topic, "WRITE")
        options = sasl(broker, pki, "PLAIN", label_topic=topic, redis_url=redis_url)
        service.start_worker(**options).wait_for_log(f"Stopping: cannot read {topic}")


@pytest.mark.parametrize(
    ("setting", "file", "cause"),
    [
        ("sasl_password_file", "ca.key", "refused the login"),
        ("ssl_ca_file", "other-ca.pem", "failed the TLS handshake"),
    ],
)
def test_wrong_credentials_give_one_clear_line(broker, pki, tmp_path, setting, file, cause):
    with Service(broker["PLAINTEXT"], tmp_path) as service:
        worker = service.start_worker(**sasl(broker, pki, "SCRAM-SHA-512", **{setting: pki / file}))
        assert worker.process.wait(60) == 1
    (line,) = [line for line in worker.log.splitlines() if not line.startswith(("+", "|"))]
    assert cause in line
    assert "PRIVATE KEY" not in worker.log


def test_redis_with_tls_and_a_password(pki, tmp_path):
    port = free_port()
    tls = ["--tls-port", port, "--tls-auth-clients", "no", "--requirepass", PASSWORD]
    files = ["--tls-cert-file", pki / "server.pem", "--tls-key-file", pki / "server.key"]
    options = {"redis_url": f"rediss://127.0.0.1:{port}", "redis_password_file": pki / "password"}
    with RedisServer(tmp_path, *tls, *files):
        assert redis_client.connect(Settings(**options, redis_ca_file=pki / "ca.pem")).ping()
        with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
            redis_client.connect(Settings(**options, redis_ca_file=pki / "other-ca.pem")).ping()
