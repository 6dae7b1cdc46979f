from urllib.parse import urljoin, urlsplit

import httpx

from dgxlens import manual
from dgxlens.web.pages.manual import as_html
from tests.web.pages.document import Document


def test_every_page_is_reached_from_home_and_every_link_in_it_opens(site, visit):
    waiting, seen = [visit("/").link("Manual")], {}
    while waiting:
        address = urlsplit(waiting.pop()).path
        if address not in seen:
            seen[address] = Document(site.client.get(address, follow_redirects=True))
            links = (urljoin(address, link) for link in seen[address].links)
            waiting += [link for link in links if link.startswith("/manual")]

    assert {f"/manual/{topic.page}" for topic in manual.pages().values()} <= set(seen)


def test_an_alerts_link_leads_to_its_section(site, visit):
    answer = site.client.get("/manual/LeakOnTheWire", follow_redirects=False)

    page, _, anchor = answer.headers["location"].partition("#")
    assert ("h2", {"id": anchor}) in visit(page).tags
    assert anchor == "leakonthewire"


def test_a_finding_leads_to_its_section(site, visit):
    link = visit(f"/exchanges/{site.ids.leak}").link("What this finding means")

    assert link == "/manual/tool-call-leaked"


def test_it_serves_its_picture_and_no_other_file_and_only_after_the_login(site, visit):
    assert site.client.get("/manual/page.png").headers["content-type"] == "image/png"
    assert "no topic" in visit("/manual/..%2FREADME.md", 404).text
    stranger = httpx.get(f"{site.url}/manual/security.md", follow_redirects=True)
    assert stranger.url.path == "/login"


def test_markup_stays_text_and_a_link_to_the_source_is_no_link():
    text = "<think> [code](../../src/a.py) [page](../b.md)\n\n| a |\n|--:|\n| 1 |"

    html = as_html(manual.Topic("reference/a.md", text))

    assert '&lt;think&gt; <span>code</span> <a href="../b.md">page</a>' in html
    assert "<td>1</td>" in html
