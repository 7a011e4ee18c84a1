"""Keeps secrets out of messages. Settings register theirs as they are read."""

import re
from urllib.parse import quote, unquote

MASK = "***"
# Masking anything shorter would garble ordinary words, and so reveal it.
_SHORTEST_SECRET = 4
_URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@]*):(\S+)@")
_SECRET_PARAMETER = re.compile(r"(?i)\b(\w*(?:password|passwd|pwd|token|secret|api_?key)=)([^\s&;]+)")
_known: set[str] = set()


def register_secret(secret: str) -> None:
    """Have `redact` mask this text from now on, also when it is URL-encoded."""
    spellings = {secret, unquote(secret), quote(secret, safe="")}
    _known.update(text for text in spellings if len(text) >= _SHORTEST_SECRET)


def register_url_secrets(url: str) -> None:
    """Register the password of a URL whose other parts may be shown."""
    for pattern in (_URL_PASSWORD, _SECRET_PARAMETER):
        for match in pattern.finditer(url):
            register_secret(match.group(2))


def redact(text: str) -> str:
    """Mask registered secrets, and the password of any URL."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1:{MASK}@", text))
