"""What stands around the views: the login form, errors, settings and static files."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dgxlens.errors import NotFound, UserError
from dgxlens.records.times import zone_named
from dgxlens.web.origins import own_path
from dgxlens.web.pages.rendering import ASSETS, asset, render
from dgxlens.web.pages.visit import THEME_COOKIE, THEMES, ZONE_COOKIE

_A_YEAR = 365 * 24 * 3600
_TITLES = {
    400: "That cannot be done as asked",
    403: "Not allowed",
    404: "Not found",
    405: "Not found",
    410: "Damaged",
    429: "Too many tries",
    503: "The log cannot be read",
}


def login_form(request: Request, *, target: str, problem: str | None) -> Response:
    return render(request, "login.html", next=target, problem=problem)


def error_page(request: Request, status: int, message: str) -> Response:
    title = _TITLES.get(status, "That did not work")
    is_logout = request.scope["path"] == "/logout" and getattr(request.state, "csrf", "")
    template = "logout.html" if is_logout else "error.html"
    page = render(request, template, status=status, title=title, message=message)
    page.status_code = status
    return page


def save_settings(request: Request) -> Response:
    form = request.state.form
    theme, zone = form.get("theme", THEMES[0]), form.get("zone", "").strip()
    if theme not in THEMES:
        raise UserError(f"there is no such theme. Try {', '.join(THEMES)}.")
    target, chosen = own_path(form.get("next")), {THEME_COOKIE: theme}
    try:
        zone_named(zone or "UTC")
        chosen[ZONE_COOKIE] = quote(zone, safe="")
        response: Response = RedirectResponse(target, 303)
    except UserError as error:  # the theme is kept, and the zone can be mended
        request.cookies[THEME_COOKIE] = theme
        response = render(request, "settings.html", problem=str(error), next=target, zone=zone)
        response.status_code = 400
    for name, value in chosen.items():
        response.set_cookie(name, value, _A_YEAR, httponly=True, samesite="lax")
    return response


async def get_static(request: Request) -> Response:
    if (name := request.path_params["name"]) not in ASSETS:
        raise NotFound("the page has no such file.")
    content, version = asset(name)
    keeps = request.query_params.get("v") == version
    caching = f"max-age={_A_YEAR}, immutable" if keeps else "no-cache"
    return Response(content, headers={"Cache-Control": caching}, media_type=ASSETS[name])


ROUTES = [
    Route("/settings", save_settings, methods=["POST"]),
    Route("/static/{name}", get_static),
]
