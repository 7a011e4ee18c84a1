"""What the warehouse and the results store share: opening a database, and explaining its failures."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from pydantic import SecretStr

from pipelines.common.errors import BandwatchError, TransientError, UsageError

_CONNECT_SECONDS = 10
# Drivers give no common type or code for these, so their words are matched.
_PASSING_TROUBLE = re.compile(
    r"connection (refused|reset|timeout|is (closed|lost|bad))|closed the connection|terminating connection"
    r"|system is (starting up|shutting down|in recovery|not yet accepting)|timed out|timeout expired"
    r"|lost connection|gone away|database is locked|deadlock|too many (clients|connections)"
    r"|consuming input failed|eof detected|no connection to the server|broken pipe"
    r"|conflict with recovery|temporary failure in name resolution"
    r"|no more connections allowed|query_wait_timeout|server conn crashed",
    re.IGNORECASE,
)
_UNREACHABLE = re.compile(
    r"connect|resolve host|host name|unable to open|access denied|not a (valid \w+ )?database", re.IGNORECASE
)
_EXTRAS = {"duckdb": "duckdb", "mysql": "mysql", "mariadb": "mysql"}


def parse_url(url: SecretStr) -> sa.URL:
    """The URL, with the driver that Bandwatch ships for its kind of database unless it names one."""
    try:
        parsed = sa.make_url(_with_password_escaped(url.get_secret_value()))
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError("A database URL cannot be read. Write it like postgresql://user@host/db.") from None
    drivers = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
    drivers |= {"mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}
    return parsed.set(drivername=drivers.get(parsed.drivername, parsed.drivername))


def _with_password_escaped(url: str) -> str:
    """SQLAlchemy ends a password at its first @, and would show the rest as the host."""
    if not (login := re.fullmatch(r"([\w+]+://[^:/]*:)([^@]*(?:@[^/?]*)?)@(.*)", url, re.DOTALL)):
        return url
    start, password, place = login.groups()
    if "@" in re.sub(r"(/[^?]*)\?\w+=.*", r"\1", place) or re.search(r"/[^?]*\?\w+=", password):
        raise UsageError("It is unclear where a database URL's password ends. Write each other @ as %40.")
    return f"{start}{password.replace('@', '%40')}@{place}"


def describe_url(url: SecretStr) -> str:
    """Where a database is, without its password or parameters."""
    parsed = parse_url(url)
    place = sa.URL.create(parsed.get_backend_name(), parsed.username, None, parsed.host, parsed.port)
    return f"{place.render_as_string()}/{parsed.database or ''}"


def make_engine(url: SecretStr, **options: Any) -> sa.Engine:
    """An engine that keeps no idle connections, so that a restarted server leaves no stale ones."""
    parsed = parse_url(url)
    backend = parsed.get_backend_name()
    if backend == "postgresql" and "connect_timeout" not in parsed.query:
        parsed = parsed.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    if parsed.drivername == "postgresql+psycopg":
        # Behind a pooler such as PgBouncer, a prepared statement outlives its transaction's server session.
        options["connect_args"] = {"prepare_threshold": None, **options.get("connect_args", {})}
    try:
        return sa.create_engine(parsed, **{"poolclass": sa.NullPool, "hide_parameters": True, **options})
    except (sa.exc.NoSuchModuleError, ImportError):
        package = f"bandwatch[{_EXTRAS[backend]}]" if backend in _EXTRAS else "its SQLAlchemy dialect"
        raise UsageError(f"No driver for {parsed.drivername} is installed. Install {package}.") from None
    except AttributeError as error:
        raise UsageError(
            f"The dialect {parsed.drivername} does not work with SQLAlchemy {sa.__version__} ({error}). "
            "Install a newer release of it."
        ) from None


def explain(what: str, url: SecretStr, error: BaseException) -> BandwatchError:
    """One message for a driver's error. `what` is such as `read the warehouse`."""
    cause = " ".join(str(getattr(error, "orig", None) or error).split("\n")[0].split())
    message = f"Cannot {what} at {describe_url(url)}: {cause.rstrip('.')}."
    if _UNREACHABLE.search(cause):
        message += " Check that the database is up and that its url in the settings is right."
    passing = getattr(error, "connection_invalidated", False) or _PASSING_TROUBLE.search(cause)
    return TransientError(message) if passing else BandwatchError(message)


@contextmanager
def database_errors(what: str, url: SecretStr) -> Iterator[None]:
    """Raise `explain`'s message in place of a database error, whose chain may hold the password."""
    try:
        yield
    except sa.exc.SQLAlchemyError as error:
        raise explain(what, url, error) from None
