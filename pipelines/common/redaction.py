"""Keeps secrets out of messages. Settings register theirs as they are read."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote, unquote

MASK = "***"
# Masking anything shorter would garble ordinary words, and so reveal it.
_SHORTEST_SECRET = 4
# This much of a secret's start identifies it, where a service cut the rest off.
_TELLING_START = 8
_URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@]*):(\S+)@")
# Up to the last @ before the parameters.
_URL_LOGIN = re.compile(r"://([^/:]*)(?::((?:(?!\?\w+=).)*))?@")
# A piece such as "word", masked inside "password", would garble the message and be easy to guess.
_NOT_AFTER_LETTER = r"(?:(?<![A-Za-z])|(?<=%[0-9A-Fa-f]{2}))"
_SECRET_PARAMETER = re.compile(
    r"(?i)\b(\w*(?:password|passwd|passcode|pwd|token|secret|api_?key|private_key|credentials_base64)=)"
    r"([^\s&;]+)"
)
# Each secret's text, and the pattern that finds it.
_known: dict[str, str] = {}


def register_secret(secret: str) -> None:
    """Have `redact` mask this text from now on, also when it is URL-encoded."""
    _known.update({text: re.escape(text) for text in _spellings(secret)})


def register_url_secrets(url: str) -> None:
    """Register the password of a URL whose other parts may be shown."""
    passwords = [match[2] for text in (url, unquote(url)) for match in _SECRET_PARAMETER.finditer(text)]
    passwords += [match[2] for match in _URL_LOGIN.finditer(url) if match[2]]
    for password in passwords:
        register_secret(password)
        # A library that splits the URL inside the password quotes the pieces as a host, a port or a path.
        for piece in re.split(r"[@/:?#]", password):
            for text in _spellings(piece):
                _known.setdefault(text, rf"{_NOT_AFTER_LETTER}{re.escape(text)}(?![a-z])")
    for text in _basic_authentication(url):
        register_secret(text)


def redact(text: str) -> str:
    """Mask registered secrets, and the password of any URL."""
    for secret in sorted(_known, key=len, reverse=True):
        if secret in text:
            text = re.sub(_known[secret], MASK, text)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1:{MASK}@", text))


def redact_reply(text: str, secrets: Iterable[str]) -> str:
    """A service's own words, fit to keep. They may quote any piece of the request, escaped or cut short."""
    spellings = " ".join(" ".join([one, unquote(one), *_basic_authentication(one)]) for one in secrets)
    # Every way of escaping leaves plain letters and digits as they are.
    pieces = {*re.split(r"[\s/:@?&=]+", spellings), *re.findall(r"[A-Za-z0-9]+", spellings)}
    text = redact(text)
    for piece in sorted(pieces - {"http", "https"}, key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            text = text.replace(piece, MASK)
        if len(piece) > _TELLING_START and piece.isalnum():
            text = re.sub(rf"{piece[:_TELLING_START]}\w*", MASK, text)
    return text


def _spellings(secret: str) -> list[str]:
    spellings = (secret, unquote(secret), quote(secret, safe=""))
    return [text for text in spellings if len(text) >= _SHORTEST_SECRET]


def _basic_authentication(secret: str) -> list[str]:
    """A URL's login as the Authorization header spells it, or such a header's login in clear."""
    if login := _URL_LOGIN.search(secret):
        return [b64encode(unquote(f"{login[1]}:{login[2] or ''}").encode(errors="replace")).decode()]
    if secret.lower().startswith("basic "):
        with suppress(ValueError):
            return [b64decode(secret[6:]).decode()]
    return []
