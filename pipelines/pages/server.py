"""The web server of the live pages: its routes, and what it refuses."""

import ipaddress
import logging
import socket
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from pipelines.common.errors import BandwatchError
from pipelines.common.spreadsheets import to_csv
from pipelines.pages.outlook import outlook_page
from pipelines.pages.search import search_page
from pipelines.pages.series import series_page, team_page
from pipelines.pages.site import NoSuchPageError, Site
from pipelines.pages.tables import CsvWanted
from scoring.schema.scope import MAIN, Scope

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 30
# Gives a parameter of the query.
_Get = Callable[..., Any]
_Page = Callable[[Site, _Get], str | bytes]
_PAGES: dict[str, _Page] = {
    "/": lambda site, get: site.month(get("month"), _scope(get)),
    "/month": lambda site, get: site.month(get("month"), _scope(get)),
    "/agent": lambda site, get: site.agent(get("month"), get("name", ""), _scope(get)),
    "/series": lambda site, get: series_page(site, get("month"), get("name"), get("lead")),
    "/team": lambda site, get: team_page(
        site, get("month"), get("by"), get("name", get("group")), get("lead")
    ),
    "/search": lambda site, get: search_page(site, get("q", "")),
    "/range": lambda site, get: site.range(get("from"), get("to"), _scope(get)),
    "/outlook": lambda site, _: outlook_page(site),
    "/alerts": lambda site, _: site.alerts(),
}


def web_server(site: Site, host: str) -> uvicorn.Server:
    """Run it with `.run([listener])`."""
    return uvicorn.Server(uvicorn.Config(web_app(site, host), log_config=None, ws="none", lifespan="off"))


def prepare_pages(site: Site) -> None:
    """Make the slowest pages of the latest month, so that no reader of a large fleet waits for them."""
    with suppress(BandwatchError, NoSuchPageError):
        for path in ("/", "/team", "/search", "/range"):
            _PAGES[path](site, {}.get)
        for agent in site.remember(Site.review, site.scored_month(None), MAIN).agents[:1]:
            site.agent(None, agent.name, MAIN)


def keep_pages_prepared(site: Site) -> None:
    """For as long as the process lives, prepare them whenever the store has changed."""
    prepared = None
    while True:
        with suppress(BandwatchError):
            if (state := site.state()) != prepared:
                prepare_pages(site)
                prepared = state
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def web_app(site: Site, host: str) -> Starlette:
    """`host` is the name or address that it listens on."""
    prefix = unquote((public := urlsplit(site.settings.report_url or "")).path).rstrip("/")

    def message(request: Request, status: int, title: str, text: str) -> Response:
        # Links are relative, and a mistaken address may lie some folders down.
        depth = request.url.path.removeprefix(f"{prefix}/").removeprefix("/").count("/")
        page = replace(site, query=request.query_params).message(title, text, status == 404, "../" * depth)
        return HTMLResponse(page, status)

    def not_found(request: Request, error: Exception) -> Response:
        text = str(error) if isinstance(error, NoSuchPageError) else "There is no page at this address."
        return message(request, 404, "Not found", text)

    def unavailable(request: Request, error: Exception) -> Response:
        # The cause names the database and its login, which is not for every reader.
        _log.error("%s", error)
        text = "The results store cannot be read just now. The log of this server says why."
        return message(request, 503, "No results to show", text)

    def route(path: str, page: _Page, media_type: str = "text/html") -> Route:
        def answer(request: Request) -> Response:
            if "\0" in unquote(request.url.query):
                # PostgreSQL refuses a NUL even in a question.
                raise NoSuchPageError("There is no such name.")
            with site.store.database.one_connection():
                asked = request.query_params
                return Response(page(replace(site, query=asked), asked.get), media_type=media_type)

        return Route(path, answer)

    routes: list[BaseRoute] = [route(path, page) for path, page in _PAGES.items()]
    routes.append(route("/metrics", lambda site, _: site.metrics(), CONTENT_TYPE_PLAIN_0_0_4))
    routes += [Route(f"{path}/", _toggle_slash) for path in [*_PAGES, "/metrics"] if path != "/"]
    # Some proxies take the prefix off, and some pass it on.
    if prefix:
        routes += [Route(prefix, _toggle_slash), Mount(prefix, routes=list(routes))]
    names = {"localhost", socket.gethostname().lower(), host.lower(), public.hostname or host.lower()}
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=_guard(names)), Middleware(GZipMiddleware)]
    handlers = {NoSuchPageError: not_found, 404: not_found, BandwatchError: unavailable, CsvWanted: _download}
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers)


def _scope(get: _Get) -> Scope:
    return Scope(get("lead"), get("by"), get("group"))


def _download(_: Request, table: Any) -> Response:
    saved_as = {"Content-Disposition": f'attachment; filename="{table.name}.csv"'}
    return Response(to_csv(table.rows), media_type="text/csv", headers=saved_as)


def _toggle_slash(request: Request) -> Response:
    """A relative redirect. Starlette's own would name the address behind the proxy, without its prefix."""
    name = quote(request.url.path.rstrip("/").rpartition("/")[2])
    path = f"../{name}" if request.url.path.endswith("/") else f"./{name}/"
    return RedirectResponse(f"{path}?{request.url.query}".removesuffix("?"))


def _guard(names: Collection[str]) -> Callable:
    """Refuse a foreign Host, or any web site could read the pages by pointing its name at this machine."""

    async def guard(request: Request, answer: RequestResponseEndpoint) -> Response:
        # A scraper asks by a service's name. Only a browser can be tricked, and it always names a language.
        is_scraper = request.scope["path"].endswith("/metrics") and "accept-language" not in request.headers
        if not (is_scraper or _is_ours(request.headers.get("host", ""), names)):
            text = "These pages are not served under that host name. To use it, put it in report_url."
            return PlainTextResponse(text, 400)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    return guard


def _is_ours(header: str, names: Collection[str]) -> bool:
    """A bare IP address is nobody's name, and is how Prometheus and health checks ask."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
