"""The web server of the live pages: its routes, and what it refuses."""

import ipaddress
import logging
import socket
from collections.abc import Callable, Collection
from urllib.parse import unquote, urlsplit

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from pipelines.common.errors import BandwatchError
from pipelines.pages.site import NoSuchPageError, Site
from scoring.schema.scope import Scope

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_log = logging.getLogger(__name__)


def web_server(site: Site, host: str) -> uvicorn.Server:
    """Run it with `.run([listener])`."""
    return uvicorn.Server(uvicorn.Config(web_app(site, host), log_config=None, ws="none", lifespan="off"))


def web_app(site: Site, host: str) -> Starlette:
    """`host` is the name or address that it listens on."""
    pages: dict[str, Callable[[QueryParams], str]] = {
        "/": lambda asked: site.month(asked.get("month"), _scope(asked)),
        "/month": lambda asked: site.month(asked.get("month"), _scope(asked)),
        "/agent": lambda asked: site.agent(asked.get("month"), asked.get("name", ""), _scope(asked)),
        "/range": lambda asked: site.range(asked.get("from"), asked.get("to"), _scope(asked)),
        "/alerts": lambda _: site.alerts(),
    }

    def not_found(_: Request, error: Exception) -> Response:
        return HTMLResponse(site.message("Not found", str(error)), 404)

    def unavailable(_: Request, error: Exception) -> Response:
        # The cause names the database and its login, which is not for every reader.
        _log.error("%s", error)
        text = "The results store cannot be read just now. The log of this server says why."
        return HTMLResponse(site.message("No results to show", text), 503)

    def route(path: str, page: Callable[[QueryParams], str | bytes], media_type: str = "text/html") -> Route:
        def answer(request: Request) -> Response:
            with site.store.database.one_connection():
                return Response(page(request.query_params), media_type=media_type)

        return Route(path, answer)

    routes: list[BaseRoute] = [route(path, page) for path, page in pages.items()]
    routes.append(route("/metrics", lambda _: site.metrics(), CONTENT_TYPE_PLAIN_0_0_4))
    public = urlsplit(site.settings.report_url or "")
    # Some proxies take the prefix off, and some pass it on.
    if prefix := unquote(public.path).rstrip("/"):
        routes += [Route(prefix, _into_folder), Mount(prefix, routes=list(routes))]
    names = {"localhost", socket.gethostname().lower(), host.lower(), public.hostname or host.lower()}
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=_guard(names)), Middleware(GZipMiddleware)]
    handlers = {NoSuchPageError: not_found, BandwatchError: unavailable}
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers)


def _scope(asked: QueryParams) -> Scope:
    return Scope(asked.get("lead"), asked.get("by"), asked.get("group"))


def _into_folder(request: Request) -> Response:
    """Starlette's own redirect would name the address behind the proxy."""
    return RedirectResponse(f"{request.url.path}/?{request.url.query}".removesuffix("?"))


def _guard(names: Collection[str]) -> Callable:
    """Refuse a foreign Host, or any web site could read the pages by pointing its name at this machine."""

    async def guard(request: Request, answer: RequestResponseEndpoint) -> Response:
        if not _is_ours(request.headers.get("host", ""), names):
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
