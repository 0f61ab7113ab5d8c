import msgspec
from playwright.sync_api import expect
from support.console import running
from support.service import RedisServer
from support.stored import made_up_incident, made_up_sample, own_settings

from stream_ids.alerts.messages import Reason

HOSTILE = "\"'></title></svg><img id=x src=x onerror=alert(1)>{{7*7}}"
TOKEN = "a-token-for-the-tests"


def tick(page):
    """Bring on the next refresh."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_hostile_text_stays_text_on_every_page(console, page):
    sample = made_up_sample(HOSTILE, label=HOSTILE, **{HOSTILE: HOSTILE})
    incident = made_up_incident(
        "a",
        label=HOSTILE,
        severity_reason=HOSTILE,
        reasons=(Reason(HOSTILE, HOSTILE, HOSTILE, 1),),
        samples=(msgspec.structs.replace(sample, proto=HOSTILE, model=HOSTILE),),
    )
    console.incidents.save([incident, msgspec.structs.replace(incident, incident_id="b")])
    console.incidents.mark(incident, "true")
    console.activity.report(
        HOSTILE, HOSTILE, 0, records=1, rejects=0, labels={HOSTILE: 1}, directions={}
    )
    console.request("/rules/new", dict.fromkeys(("name", "reason", "labels"), HOSTILE))
    console.rules.report("w", [], [HOSTILE])
    paths = ("/", "/incidents", "/incidents/a", "/rules", "/rules/new?incident=a", "/models")
    for path in paths:
        page.goto(console.url + path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("#x").count() == 0
    page.goto(f"{console.url}/incidents")
    page.get_by_label("Search").fill(HOSTILE)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_label("Search")).to_have_value(HOSTILE)
    expect(page.locator("a.row")).to_have_count(2)
    page.goto(f"{console.url}/rules")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No rules")).to_be_visible()


def test_a_refresh_keeps_the_analysts_place(console, page):
    console.incidents.save(
        made_up_incident(f"i{n}", f"10.0.0.{n}", flows=99 - n) for n in range(40)
    )
    page.goto(f"{console.url}/incidents")
    page.keyboard.press("/")
    page.keyboard.type("half-typ")
    page.keyboard.press("Escape")
    for _ in range(25):
        page.keyboard.press("j")
    row = page.get_by_role("link", name="scan from 10.0.0.24")
    expect(row).to_be_focused()
    top = row.bounding_box()["y"]
    console.incidents.save([made_up_incident("new", "10.9.9.9", severity="critical")])
    tick(page)
    expect(page.locator("a.row").first).to_have_text("scan from 10.9.9.9")
    expect(row).to_be_focused()
    assert abs(row.bounding_box()["y"] - top) < 2
    expect(page.get_by_label("Search")).to_have_value("half-typ")
    page.keyboard.press("Enter")
    page.wait_for_url("**/incidents/i24")
    page.keyboard.press("t")
    expect(page.get_by_role("button", name="True attack", pressed=True)).to_be_visible()


def test_signing_in_and_riding_out_an_outage(page, tmp_path):
    redis = RedisServer(tmp_path)
    with running(own_settings(redis.url, console_token=TOKEN)) as console:
        page.goto(f"{console.url}/rules")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading")).to_have_text("Redis is unavailable")
        assert page.url == f"{console.url}/rules"
        with redis:
            tick(page)
            expect(page.get_by_text("No rules")).to_be_visible(timeout=15_000)
        tick(page)
        expect(page.locator("#stale")).to_contain_text("Redis cannot be reached", timeout=15_000)
        expect(page.get_by_text("No rules")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
