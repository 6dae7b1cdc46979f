"""Home on a screen that is left open."""

import httpx
from playwright.sync_api import expect

from tests.recorder.upstream import serving
from tests.recorder.wirelog import HELLO
from tests.sidecar.running import Sidecar, wait_until
from tests.web.pages import scenes
from tests.web.pages.browser import WIDTHS
from tests.wire.traffic import CHAT


def test_it_turns_red_by_itself_and_says_when_it_is_out_of_date(browser, tmp_path):
    def after_a_pause(locator):
        wait_until(lambda: page.clock.fast_forward(10_000) or locator.is_visible(), "a renewal")

    with serving(scenes.leaks) as upstream, browser.new_page() as page:
        page.clock.install()
        with Sidecar(upstream, tmp_path / "data") as sidecar:
            wait_until(sidecar.healthy, "the sidecar")
            token = (sidecar.data / "read-token").read_text().strip()
            page.request.post(f"{sidecar.admin_url}/login", form={"token": token}, max_redirects=0)
            page.goto(sidecar.admin_url)
            expect(page.get_by_text(f"{sidecar.url}/v1")).to_be_visible()

            httpx.post(sidecar.url + CHAT, content=HELLO, trust_env=False).raise_for_status()
            after_a_pause(page.get_by_role("heading", name="Something is wrong"))
            expect(page).to_have_title("Something is wrong · dgxlens")
            expect(page.get_by_role("status")).to_be_hidden()

            cookies = page.context.cookies()
            page.context.clear_cookies()
            after_a_pause(page.get_by_text("This page is out of date: the login has ended"))
            page.context.add_cookies(cookies)
        after_a_pause(page.get_by_text("This page is out of date: dgxlens does not answer"))
        expect(page).to_have_title("Out of date · dgxlens")


def test_a_phone_shows_what_went_unanswered(arrive):
    page = arrive("/", width="phone")

    link = page.locator("#agents").get_by_role("link", name="failed").first
    box = link.bounding_box()
    assert box["x"] + box["width"] <= WIDTHS["phone"]["width"]
    link.click()
    expect(page.get_by_role("row").filter(has_text="failed")).to_have_count(1)
