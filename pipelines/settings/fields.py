"""The kinds of value that several settings share: secrets, addresses, paths and durations."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, ValidationInfo

from pipelines.common.redaction import register_secret, register_url_secrets
from scoring.schema.periods import parse_duration


def value_that(is_allowed: Callable[[Any], object], problem: str) -> AfterValidator:
    """Refuses any other value with `problem`, in which `{}` stands for the value."""

    def check(value: Any) -> Any:
        if not is_allowed(value):
            raise ValueError(problem.format(value))
        return value

    return AfterValidator(check)


def duration_that(is_allowed: Callable[[timedelta], object], problem: str) -> AfterValidator:
    """The duration stays the text that was written."""
    return value_that(lambda text: is_allowed(parse_duration(text)), problem)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts in the folder of the settings file."""
    return Path((info.context or {}).get("folder", Path.cwd())) / path.expanduser()


def require_web_address(url: SecretStr | None) -> SecretStr | None:
    with suppress(ValueError):
        parts = urlsplit(url.get_secret_value() if url else "")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError("needs a url that starts with https:// or http:// and names a host")


def _hide_password(url: SecretStr) -> SecretStr:
    # A secret pasted into a variable often brings its line break along.
    register_url_secrets(text := url.get_secret_value().strip())
    return SecretStr(text)


def _hide_whole(secret: SecretStr) -> SecretStr:
    register_secret(secret.get_secret_value())
    return secret


def _database_url(secret: SecretStr, info: ValidationInfo) -> SecretStr:
    scheme, separator, rest = secret.get_secret_value().partition("://")
    if not separator:
        raise ValueError("not a database URL; write one like postgresql://user@host/db or sqlite:///file.db")
    in_a_file = scheme.partition("+")[0] in ("sqlite", "duckdb")
    if in_a_file and rest[1:] and not rest[1:].startswith((":memory:", "file:", "md:")):
        return SecretStr(f"{scheme}:///{_beside_the_file(Path(rest[1:]), info)}")
    return secret


def _url_or_path(place: str, info: ValidationInfo) -> str:
    register_url_secrets(place)
    return place if "://" in place else str(_beside_the_file(Path(place), info))


# Messages mask the password of a `Url`, and the whole of a `Secret`.
Url = Annotated[SecretStr, AfterValidator(_hide_password)]
Secret = Annotated[Url, AfterValidator(_hide_whole)]
DatabaseUrl = Annotated[Url, AfterValidator(_database_url)]
WebUrl = Annotated[Url, AfterValidator(require_web_address)]
UrlOrPath = Annotated[str, AfterValidator(_url_or_path)]
LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
Duration = Annotated[str, duration_that(lambda time: time > timedelta(0), "must be longer than nothing")]
