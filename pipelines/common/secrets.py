"""Settings that hold a secret or a web address."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr

from pipelines.common.redaction import register_secret, register_url_secrets


def _registered(secret: SecretStr) -> SecretStr:
    # A secret pasted into a variable often brings its line break along.
    text = secret.get_secret_value().strip()
    register_secret(text)
    register_url_secrets(text)
    return SecretStr(text)


Secret = Annotated[SecretStr, AfterValidator(_registered)]


def require_web_address(url: SecretStr | None) -> None:
    try:
        parts = urlsplit(url.get_secret_value() if url else "")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("needs a url that starts with https:// or http:// and names a host")
