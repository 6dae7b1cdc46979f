"""The page, where a person reads the wire. It is rendered here, and works without its script.

A **view** calls operations with its visitor's rights, and turns the answers into a template's
values. Whatever a template prints is escaped, and what cannot be seen in it is spelt out, unless it
is `Markup` that `text` has made. The views are home, agents, log, exchange, wire, conversation,
incidents, pauses, rehearsals and manual; `frame` has the login, errors, settings and static files.

    templates/  Jinja; parts/ holds what several share
    static/     the stylesheet, the script and the icon
    rendering   what templates can call; `visit` is who is looking, and in which time zone
    text        hostile text ▶ inert text; `wording` gives records their words and colours
    links       the page's URLs, and the part of a long list that one shows
    places      names an exchange's texts, and finds a finding's evidence in them
    excerpts    folds a long text around its marks
    filters     the log's URL ▶ a query
    charts      numbers ▶ boxes and curves
"""

from dgxlens.web.pages import (
    agents,
    conversation,
    exchange,
    frame,
    home,
    incidents,
    log,
    manual,
    pauses,
    rehearsals,
    wire,
)
from dgxlens.web.pages.frame import error_page, login_form

__all__ = ["ROUTES", "error_page", "login_form"]

_VIEWS = home, agents, log, exchange, wire, conversation, incidents, pauses, rehearsals, frame
ROUTES = [route for view in (*_VIEWS, manual) for route in view.ROUTES]
