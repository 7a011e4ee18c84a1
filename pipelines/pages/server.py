"""The web server of the live pages: its routes, and what it refuses."""

import ipaddress
import logging
import socket
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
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
from pipelines.common.memory import KEEPS_FREED_MEMORY
from pipelines.common.records import to_csv
from pipelines.pages.charts.drawing import TEMPLATES
from pipelines.pages.outlook import outlook_page
from pipelines.pages.search import search_page
from pipelines.pages.series import series_page, team_page
from pipelines.pages.site import NoSuchPageError, Site
from pipelines.pages.tables import CsvWanted
from scoring.schema.scope import Scope

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_log = logging.getLogger(__name__)
# Each is given the site, and what gives a parameter of the query.
_PAGES: dict[str, Callable[[Site, Callable[..., Any]], str | bytes]] = {
    "/": lambda site, get: site.month(get("month"), _scope(get)),
    "/month": lambda site, get: site.month(get("month"), _scope(get)),
    "/agent": lambda site, get: site.agent(get("month"), get("name", ""), _scope(get)),
    "/series": lambda site, get: series_page(site, get("month"), get("name"), get("lead")),
    "/team": lambda site, get: team_page(site, get("month"), get("name", get("group")), _scope(get)),
    "/search": lambda site, get: search_page(site, get("q", "")),
    "/range": lambda site, get: site.range(get("from"), get("to"), _scope(get)),
    "/outlook": lambda site, _: outlook_page(site),
    "/alerts": lambda site, _: site.alerts(),
    "/metrics": lambda site, _: site.metrics(),
}


def web_server(site: Site, host: str) -> uvicorn.Server:
    """`host` is the name or address that it listens on. Run it with `.run([listener])`."""
    # Compiled now, they keep no reader waiting.
    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)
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

    def answer(path: str, request: Request) -> Response:
        if "\0" in unquote(request.url.query):
            # PostgreSQL refuses a NUL even in a question.
            raise NoSuchPageError("There is no such name.")
        KEEPS_FREED_MEMORY.set(True)
        with site.store.database.one_connection():
            page = _PAGES[path](replace(site, query=request.query_params), request.query_params.get)
        return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4 if path == "/metrics" else "text/html")

    routes: list[BaseRoute] = [Route(path, partial(answer, path)) for path in _PAGES]
    routes += [Route(f"{path}/", _toggle_slash) for path in _PAGES if path != "/"]
    # Some proxies take the prefix off, and some pass it on.
    if prefix:
        routes += [Route(prefix, _toggle_slash), Mount(prefix, routes=list(routes))]
    names = {"localhost", socket.gethostname().lower(), host.lower(), public.hostname or host.lower()}
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=_guard(names)), Middleware(GZipMiddleware)]
    handlers = {NoSuchPageError: not_found, 404: not_found, BandwatchError: unavailable, CsvWanted: _download}
    app = Starlette(routes=routes, middleware=middleware, exception_handlers=handlers)
    return uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))


def _scope(get: Callable[..., Any]) -> Scope:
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
