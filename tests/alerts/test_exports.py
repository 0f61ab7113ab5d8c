import json
import shutil
import subprocess
import tarfile
from datetime import datetime
from ipaddress import ip_address

import jsonschema
import msgspec
import numpy as np
import pytest
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from support.service import ROOT, unavailable
from support.sightings import CONTROLLER, INSIDE, flows, incidents

from stream_ids.alerts.exports import ECS_VERSION, OCSF_VERSION, incident_json, read_incident
from stream_ids.alerts.messages import schema_files
from stream_ids.flows.record import ICMP6


@pytest.fixture(scope="module")
def examples():
    found = incidents(
        flows(50, "c2", INSIDE, CONTROLLER, answered=True),
        flows(500, src="198.18.4.0", dst="10.3.0.1", sources=500),
        flows(60, sources=30, ports=9),
        flows(20, "unknown_attack", "fd00::1", "fd00::2", proto=ICMP6, src_port=128, dst_port=0),
        flows(20, "dos", traits=0, start_s=np.nan, proto=-1, dst_port=-1, orig_packets=np.inf),
    )
    assert len(found) == 5
    return [*found, msgspec.structs.replace(found[0], status="open")]


def exported(examples, form):
    return [json.loads(incident_json(incident, form)) for incident in examples]


@pytest.mark.parametrize("form", ["native", "ecs", "ocsf"])
def test_every_form_holds_the_whole_incident(examples, form):
    assert [read_incident(incident_json(incident, form)) for incident in examples] == examples


def test_the_native_form_is_valid(examples):
    for incident in exported(examples, "native"):
        jsonschema.validate(incident, json.loads(schema_files()["incident.json"]))


def test_ocsf_is_a_valid_detection_finding(examples):
    published = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=OCSF_VERSION))
    schema = published.get_class_schema(published.lookup_class_name_from_uid(2004), [])
    validator, findings = jsonschema.Draft202012Validator(schema), exported(examples, "ocsf")
    for finding in findings:
        validator.validate(finding)
    assert not validator.is_valid(findings[0] | {"invented": 1})
    assert (findings[0]["severity_id"], findings[0]["type_uid"]) == (5, 200403)


@pytest.fixture(scope="module")
def ecs_fields():
    """Elastic's list of all fields, which is published as a JavaScript module."""
    folder = ROOT / ".cache/ecs"
    archive = folder / f"elastic-ecs-{ECS_VERSION}.tgz"
    if not (shutil.which("node") and shutil.which("npm")):
        unavailable("needs node and npm")
    if not archive.exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = ["npm", "pack", f"@elastic/ecs@{ECS_VERSION}"]
        if subprocess.run(command, cwd=folder, capture_output=True).returncode:
            unavailable("needs the npm package @elastic/ecs")
    with tarfile.open(archive) as package:
        module = package.extractfile("package/build/commonjs/ecs_flat.js").read()
    script = module + b"\nconsole.log(JSON.stringify(exports.EcsFlat))"
    return json.loads(subprocess.check_output(["node", "-"], input=script))


def leaves(document, known, prefix=""):
    for name, value in document.items():
        if isinstance(value, dict) and prefix + name not in known:
            yield from leaves(value, known, f"{prefix}{name}.")
        else:
            yield prefix + name, value


ECS_TYPES = {
    "keyword": lambda value: type(value) is str,
    "match_only_text": lambda value: type(value) is str,
    "long": lambda value: type(value) is int,
    "float": lambda value: type(value) in (int, float),
    "date": lambda value: datetime.fromisoformat(value).tzinfo,
    "ip": lambda value: type(value) is str and ip_address(value),
    "object": lambda value: all(type(item) is str for item in value.values()),
}


def test_ecs_has_only_published_fields_with_their_types_and_values(examples, ecs_fields):
    required = {name for name in ("@timestamp", "ecs.version") if ecs_fields[name]["required"]}
    for document in exported(examples, "ecs"):
        fields = dict(leaves(document, ecs_fields))
        assert required <= set(fields) <= set(ecs_fields)
        for name, value in fields.items():
            field = ecs_fields[name]
            allowed = [each["name"] for each in field.get("allowed_values", ())]
            allowed += field.get("expected_values", ())
            assert isinstance(value, list) == ("array" in field["normalize"]), name
            for item in value if isinstance(value, list) else [value]:
                assert ECS_TYPES[field["type"]](item) and (not allowed or item in allowed), name
