"""An analyst's round, in real Chromium, against a real worker, broker and Redis."""

import json
from collections import Counter
from contextlib import ExitStack

from playwright.sync_api import expect
from support.browser import chromium, watched_page
from support.console import running
from support.service import Service, wait_for

from stream_ids.demo.simulator import scenario
from stream_ids.demo.zeek_json import zeek_json

HOSTILE = "<img id=x src=x onerror=alert(1)>"
ROUND = 100
PATIENCE_MS = 60_000
# Pages still refresh on their own timer, but the test need not wait five seconds each time.
HURRY = "{ const wait = setTimeout; window.setTimeout = (act, ms) => wait(act, ms / 10); }"


def records(name, flows):
    made = map(json.loads, zeek_json(scenario(name, flows)))
    return [record | {"uid": f"{HOSTILE}{name}{n}"} for n, record in enumerate(made)]


def verdicts_of(service, batch):
    topic = service.settings.verdict_topic
    expected = service.count(topic) + len(batch)
    service.produce((json.dumps(record) for record in batch), partition=0)
    wait_for(lambda: service.count(topic) >= expected, "the verdicts")
    verdicts = {verdict["flow_id"]: verdict for verdict in service.verdicts()}
    return [verdicts[record["uid"]] for record in batch]


def run(service, *arguments):
    result = service.cli(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_from_a_false_alarm_to_a_model_that_knows_better(kafka, redis_url, tmp_path):
    with ExitStack() as stack:
        service = stack.enter_context(Service(kafka, tmp_path, redis_url=redis_url))
        service.create_flow_topic()
        worker = service.start_worker()
        page = stack.enter_context(watched_page(stack.enter_context(chromium())))
        page.add_init_script(HURRY)
        page.goto(stack.enter_context(running(service.settings)).url)
        expect(page.get_by_text("Nothing to review")).to_be_visible()
        worker.ready()

        # An agent that calls home on a timer looks like a beacon. Its incident shows by itself.
        calls = records("beacon", 3 * ROUND)
        verdicts_of(service, calls[:ROUND])
        page.locator("a.row").click(timeout=PATIENCE_MS)
        expect(page.get_by_role("heading", level=1)).to_contain_text(calls[0]["id.orig_h"])
        expect(page.locator(".reasons")).to_contain_text("this service")
        expect(page.locator(".ids").first).to_contain_text(HOSTILE)
        assert page.locator("#x").count() == 0

        page.get_by_role("button", name="False alarm").click()
        expect(page.locator("#marked")).to_contain_text("learns its sample flows as normal")
        page.get_by_role("link", name="Suppress").click()
        expect(page.get_by_label("Source")).to_have_value(calls[0]["id.orig_h"])
        expect(page.get_by_label("Target")).to_have_value(calls[0]["id.resp_h"])
        page.get_by_label("Name").fill("update agent")
        page.get_by_label("Reason").fill("It checks for updates.")
        page.get_by_role("button", name="Save rule").click()
        expect(page.get_by_text("Workers apply it")).to_be_visible()
        expect(page.get_by_role("button", name="False alarm", pressed=True)).to_be_visible()

        # The rule silences further calls, though the model still takes them for an attack.
        worker.wait_for_log("Applying 1 suppression rule")
        later = verdicts_of(service, calls[ROUND : 2 * ROUND])
        assert {(v["label"], v["suppressed_by"]) for v in later} == {("c2", "update agent")}
        page.get_by_role("link", name="Rules").click()
        expect(page.get_by_role("cell", name=str(ROUND), exact=True)).to_be_visible(
            timeout=PATIENCE_MS
        )

        run(service, "update", "--from-console", "--out", "taught")
        version = run(service, "models", "push", "taught")
        run(service, "models", "promote", version)
        page.get_by_role("link", name="Models").click()
        row = page.get_by_role("row").filter(has_text=version).filter(has_text="active")
        expect(row).to_contain_text("1 worker", timeout=PATIENCE_MS)

        last = verdicts_of(service, calls[2 * ROUND :])
        outcomes = Counter((verdict["label"], verdict["model"]) for verdict in last)
        assert outcomes["normal", version] >= 0.95 * ROUND
        scan = verdicts_of(service, records("port_scan", 500))
        assert sum(verdict["label"] == "scan" for verdict in scan) > 450
