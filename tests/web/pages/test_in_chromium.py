"""What a person does on the page."""

import json
import re

import httpx
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from tests.web.pages.browser import WIDTHS, log_in
from tests.wire import traffic

CAUSE = "the gemma4 tool parser waits for reasoning to end"


def alerts_link(site):
    """From the two series of which the rule makes it."""
    families = text_string_to_metric_families(site.client.get("/metrics").text)
    series = [(sample.name, sample.labels) for family in families for sample in family.samples]
    [page] = [labels["url"] for name, labels in series if name == "dgxlens_page_info"]
    [exchange] = [
        labels["exchange"]
        for name, labels in series
        if name == "dgxlens_last_finding_info"
        and (labels["agent"], labels["kind"]) == ("ops", "tool-call-leaked")
    ]
    return f"{page}/exchanges/{exchange}"


def say(site, agent, words):
    body = traffic.request(traffic.user(words))
    url = f"{site.sidecar.url}/agent/{agent}{traffic.CHAT}"
    httpx.post(url, content=body, trust_env=False, timeout=60).raise_for_status()


def test_an_alerts_link_shows_the_token_and_its_cause_and_one_click_replays(site, arrive):
    page = arrive(alerts_link(site), token=None)
    log_in(page, site.operator_token)

    token = page.locator("mark.token").first
    expect(token).to_have_text("<|tool_call>")
    expect(token).to_be_in_viewport()
    expect(page.get_by_text(CAUSE)).to_be_in_viewport()
    expect(page.locator(".fix")).to_contain_text("--reasoning-parser")

    page.get_by_role("button", name="Replay 5 times").click()
    expect(page.get_by_role("heading", name="Present in 5 of 5")).to_be_visible()

    page.get_by_role("link", name="Try 3").click()
    expect(page.get_by_text(f"This is a replay of {site.ids.leak}")).to_be_visible()


def test_on_a_phone_the_evidence_and_its_cause_come_first(site, arrive):
    page = arrive(alerts_link(site), width="phone")

    expect(page.locator(".finding mark").first).to_have_text(traffic.LEAK)
    expect(page.locator(".finding mark").first).to_be_in_viewport()
    expect(page.get_by_text(CAUSE)).to_be_in_viewport()


@pytest.mark.slow
def test_home_leads_to_an_incident_with_no_script(site, arrive):
    page = arrive("/", java_script_enabled=False)

    pattern = page.locator(".pattern", has_text="ops").filter(has_text="control-token-leaked")
    pattern.get_by_role("link", name="control-token-leaked").click()
    page.locator("#finding-2").get_by_role("button", name="Open an incident").click()

    expect(page.locator("h1")).to_contain_text("control-token-leaked")
    steps = ["Query", "Correlate", "Reason", "Implement", "Restart", "Rerun", "Verify"]
    expect(page.locator(".timeline h3")).to_have_text(steps)
    expect(page.locator(".timeline li", has_text="next").locator("h3")).to_have_text("Reason")
    [action, *_] = site.client.get("/api/v1/actions").json()["actions"]
    assert action["by"] == "operator"
    assert f"subject={site.ids.leak}" in json.dumps(action)


@pytest.mark.slow
def test_a_wrong_token_is_told_so_and_a_reader_is_offered_no_action(site, arrive):
    page = arrive(f"/exchanges/{site.ids.leak}", token=None)
    log_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not a token")

    page.get_by_label("Token").fill(site.read_token)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_text("need the operator's token")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)


def test_the_live_tail_adds_what_matches_and_says_when_it_cannot(site, arrive):
    page = arrive("/log?agent=newcomer")
    page.get_by_role("link", name="Live tail").click()
    expect(page.get_by_text("No exchange matches")).to_be_visible()

    say(site, "stranger", "Hello")
    say(site, "newcomer", "Hello")
    expect(page.locator("tbody tr")).to_contain_text(["newcomer"])
    expect(page.locator("#overview h2")).to_contain_text("1 exchange")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_text("No exchange matches")).to_have_count(0)

    page.context.clear_cookies()
    expect(page.get_by_role("status")).to_contain_text("the login has ended")


def rows_for_the_tail(page, *starts):
    """The next poll is answered with rows that began at these times."""
    rows = "".join(f'<tr id="row-{at}"><td><time datetime="{at}">{at}</time>' for at in starts)
    body = f'<figure id="overview"></figure><table><tbody data-tail="/log/tail?">{rows}</table>'
    page.route("**/log/tail*", lambda route: route.fulfill(body=body), times=1)


def test_the_live_tail_keeps_its_order_and_a_way_to_the_rows_that_it_drops(arrive):
    page = arrive("/log?agent=nobody&live=1")
    starts = [f"2026-01-01T00:00:00.{number:06}+00:00" for number in range(1, 303)]

    rows_for_the_tail(page, starts[150], *starts[::-1])  # a slow one ends last, and comes again

    expect(page.locator("tbody time")).to_have_text(starts[:1:-1])
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_label("Until")).to_have_value("2026-01-01 00:00:00.000003")


def test_a_sidecar_that_hangs_does_not_look_live(arrive):
    page = arrive("/", locale="en")
    page.add_init_script(
        "{const t = AbortSignal.timeout; AbortSignal.timeout = () => t.call(AbortSignal, 50)}"
    )
    page.route("**/log/tail*", lambda route: None)

    page.goto("/log?agent=nobody&live=1")

    expect(page.get_by_role("status")).to_contain_text("does not answer")
    page.unroute_all(behavior="ignoreErrors")


def test_settings_keep_the_keyboard_and_survive_a_wrong_zone_and_an_ended_login(site, arrive):
    page = arrive("/incidents")
    page.get_by_role("button", name="Settings").click()
    for _ in range(8):
        page.keyboard.press("Tab")
        assert not page.evaluate("!!document.activeElement.closest('main, .bar')")

    page.get_by_label("Theme").select_option("dark")
    page.get_by_label("Time zone").fill("Asia/Tokio")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("not a time zone")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.locator("main").get_by_label("Time zone").fill("Asia/Tokyo")
    page.locator("main").get_by_role("button", name="Save").click()
    expect(page).to_have_url(re.compile("/incidents$"))

    page.context.clear_cookies()
    page.get_by_role("button", name="Settings").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Your login had ended")
    log_in(page, site.read_token)
    expect(page).to_have_url(re.compile("/incidents$"))


@pytest.mark.parametrize("logs_in_again", [False, True])
def test_an_older_tab_can_log_out(site, arrive, logs_in_again):
    page = arrive("/incidents")
    page.context.clear_cookies()
    if logs_in_again:
        page.request.post("/login", form={"token": site.read_token}, max_redirects=0)

    page.get_by_role("button", name="Settings").click()
    page.get_by_role("button", name="Log out").click()
    if logs_in_again:
        page.locator("main").get_by_role("button", name="Log out").click()

    expect(page.get_by_label("Token")).to_be_visible()
    assert page.request.get("/api/v1/incidents").status == 401


@pytest.mark.slow
def test_dragging_over_the_histogram_picks_a_window(arrive):
    page = arrive("/log?since=2026-01-01T00:00Z&until=2026-01-04T00:00Z&agent=ops")
    bars = page.locator("#histogram a")

    bars.nth(9).hover()
    page.mouse.down()
    bars.nth(6).hover()
    page.mouse.up()

    expect(page.get_by_label("Since")).to_have_value("2026-01-01 06:00")
    expect(page.get_by_label("Until")).to_have_value("2026-01-01 10:00")
    expect(page.get_by_label("Agent")).to_have_value("ops")


@pytest.mark.slow
def test_the_keyboard_alone_gets_from_home_to_a_conversation(site, arrive):
    page = arrive("/")

    def press(*keys):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)

    press("g", "l")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.goto("/log?agent=ops")
    press("j", "j", "k", "Enter")
    assert page.url.endswith(f"/exchanges/{site.ids.leak}")
    page.keyboard.press("r")
    expect(page.get_by_role("button", name="Replay")).to_be_focused()  # and not pressed
    press("3")
    expect(page.locator("#chunk-1")).to_be_visible()
    press("c")
    expect(page.locator("#turn-2")).to_be_in_viewport()
    expect(page.get_by_role("dialog", name="Keys")).to_be_hidden()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()


def test_copy_as_curl_puts_the_whole_command_on_the_clipboard(site, arrive):
    page = arrive(f"/exchanges/{site.ids.leak}/wire")

    page.get_by_role("button", name="Copy as curl").click()

    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    script = site.client.get(f"/exchanges/{site.ids.leak}/download/curl").text
    assert page.evaluate("navigator.clipboard.readText()") == script
    assert "You look after a server." in script


@pytest.mark.slow
def test_theme_and_time_zone_are_kept_for_a_reader_too(site, arrive):
    page = arrive(f"/exchanges/{site.ids.leak}", site.read_token)
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")

    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Theme").select_option("dark")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    page.get_by_role("button", name="Save").click()

    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    expect(page.locator(".facts time")).to_have_text(re.compile(" JST$"))
    page.get_by_role("button", name="Settings").click()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()


@pytest.mark.slow
def test_a_search_lands_on_its_line_in_five_megabytes(arrive):
    page = arrive("/log?grep=NEEDLE&agent=reader")

    page.locator("tbody tr").click()

    expect(page.locator("mark.found")).to_have_text("needle")
    expect(page.locator("mark.found")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollHeight") < 2 * WIDTHS["desk"]["height"]
