from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from dgxlens.datadir import DataDir
from dgxlens.datadir.state import SidecarAddress
from tests.sidecar.running import PATIENCE
from tests.web.pages.browser import WIDTHS, chromium, chromium_path
from tests.web.pages.document import Document
from tests.web.pages.site import furnished, in_process


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with furnished(tmp_path_factory.mktemp("site")) as running:
        yield running


@pytest.fixture
def visit(site):
    return lambda address, status=200: Document(site.client.get(address), status)


@pytest.fixture
def look(wirelog):
    """At a log of the test's own, as it stands."""
    DataDir(wirelog.data).address.write(SidecarAddress(relay_url="", relay_key=""))
    client = in_process(wirelog.data)

    def at(address, status=200):
        wirelog.relay.tick()
        wirelog.record()
        return Document(client.get(address), status)

    return at


@pytest.fixture(scope="module")
def browser():
    """Not for longer: while Playwright runs, no other test could start an event loop."""
    if not chromium_path():
        pytest.skip("put chromium on the PATH: see tools/testhost/install-packages.sh")
    expect.set_options(timeout=PATIENCE * 1000)
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def window(browser, site):
    """Opening one costs more than most tests do, so those that need nothing special share it."""
    return browser.new_page(base_url=site.url, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def arrive(request, browser, site):
    """Logs in and follows a link. Any fault of the script or the policy fails the test."""
    faults = []

    def note_violation(said):
        if "Security Policy" in said.text:
            faults.append(said.text)

    listeners = {"pageerror": lambda error: faults.append(error), "console": note_violation}
    with ExitStack() as stack:

        def at(address, token=site.operator_token, width="desk", theme="light", **special):
            if special:
                page = stack.enter_context(browser.new_page(base_url=site.url, **special))
            else:
                page = request.getfixturevalue("window")
            for listening in listeners.items():
                page.on(*listening)
                stack.callback(page.remove_listener, *listening)
            page.set_default_timeout(PATIENCE * 1000)
            page.set_viewport_size(WIDTHS[width])
            page.emulate_media(color_scheme=theme)
            page.context.clear_cookies()
            if token:
                page.request.post("/login", form={"token": token}, max_redirects=0)
            page.goto(address)
            return page

        at.faults = faults
        yield at
    assert not faults
