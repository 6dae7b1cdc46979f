"""The manual as HTML. A page's address is its path, so that its relative links work as written."""

import posixpath
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route

from dgxlens import manual
from dgxlens.web.pages.rendering import render

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")


def get_contents(request: Request) -> Response:
    return render(request, "manual.html", title="Manual", contents=manual.contents())


def get_topic(request: Request) -> Response:
    asked = request.path_params["topic"]
    if not asked:
        return get_contents(request)
    if asked.endswith(".png") and (picture := manual.files().get(asked)):
        return FileResponse(picture)
    topic = manual.find(asked)
    if asked != topic.page:
        return RedirectResponse(f"/manual/{topic.page}#{topic.anchor}".removesuffix("#"), 303)
    return render(request, "manual.html", title=topic.title, page=as_html(topic))


def as_html(topic: manual.Topic) -> Markup:
    tokens = _MARKDOWN.parse(topic.text)
    for at, token in enumerate(tokens):
        token.attrs.pop("style", None)  # a column's alignment, which the policy would refuse
        if token.type == "heading_open":
            token.attrs["id"] = manual.anchor_of(tokens[at + 1].content)
        ends = [each for each in token.children or () if each.tag == "a"]
        for opening, closing in zip(ends[::2], ends[1::2], strict=True):
            if _leads_to_the_source(opening, topic.page):  # which a wheel lacks
                opening.tag, opening.attrs, closing.tag = "span", {}, "span"
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _leads_to_the_source(link: Token, page: str) -> bool:
    path = urlsplit(str(link.attrs["href"])).path
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), path)).startswith("../")


ROUTES = [Route("/manual", get_contents), Route("/manual/{topic:path}", get_topic)]
