"""One request to Prometheus's HTTP API, with its failures in words."""

import json
import re
from typing import Any
from urllib.parse import urlencode, urlsplit

from pipelines.common.errors import BandwatchError, TransientError
from pipelines.common.http import NoReplyError, exchange, is_permanent
from pipelines.common.redaction import redact_reply
from pipelines.common.wording import one_line
from pipelines.inputs.prometheus.answers import is_answer
from pipelines.settings.model import PrometheusSettings

# Seconds. Prometheus gives a query up after 120, and its own reason should be heard.
_WAIT = 150
# Without these, Thanos and VictoriaMetrics may give a part of the data, and the latter moves the times.
_WHOLE_ANSWERS = {"partial_response": "false", "deny_partial_response": "1", "nocache": "1"}
# As Prometheus, VictoriaMetrics, Thanos and Mimir say that a range holds too much.
_OVER_A_LIMIT = re.compile(r"too many samples|-search\.max(Samples|Points)|exceeded (\w+ )*(samples|chunks)")


class TooManySamplesError(BandwatchError):
    """The query would load more samples than the server allows. A shorter range may not."""


class Server:
    def __init__(self, settings: PrometheusSettings) -> None:
        self._address = urlsplit(settings.url.get_secret_value())
        self._login, _, self._host = self._address.netloc.rpartition("@")
        self._headers = {name: value.get_secret_value() for name, value in settings.headers.items()}

    def __str__(self) -> str:
        return f"Prometheus at {self._host}"

    def ask(self, method: str, endpoint: str, **parameters: object) -> Any:
        """The JSON document of a successful answer."""
        path = self._address.path.rstrip("/").removesuffix("/query_range").removesuffix("/api/v1")
        parameters |= _WHOLE_ANSWERS
        in_url = urlencode(parameters) if method == "GET" else ""
        query = "&".join(filter(None, [self._address.query, in_url]))
        url = self._address._replace(path=f"{path}/api/v1/{endpoint}", query=query).geturl()
        options = {"headers": self._headers, "data": None if in_url else parameters}
        try:
            status, body = exchange(method, url, lambda got: (got.status_code, got.read()), _WAIT, **options)
        except NoReplyError as error:
            kind = BandwatchError if error.permanent else TransientError
            raise kind(f"Cannot read {self}: {self.redact(str(error))}. Check prometheus.url.") from None
        try:
            document = json.loads(body)
        except (ValueError, RecursionError):
            document = None
        if status == 200 and document is not None:
            return document
        words = document.get("error") if is_answer(document) else body[:2000].decode(errors="replace")
        problem = f"Cannot read {self}: HTTP {status} {one_line(self.redact(str(words)), 300).rstrip('.')}."
        if not is_permanent(status):
            raise TransientError(problem)
        setting = "prometheus.query" if is_answer(document) else "prometheus.url and its headers"
        kind = TooManySamplesError if _OVER_A_LIMIT.search(str(words)) else BandwatchError
        raise kind(f"{problem} Check {setting}.")

    def redact(self, words: str) -> str:
        """The server's own words, without any secret that they repeat."""
        login = f"://{self._login}@" if self._login else ""
        return redact_reply(words, [login, self._address.query, *self._headers.values()])
