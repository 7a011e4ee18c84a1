"""Email, Teams and about a hundred more services, through Apprise."""

import hashlib
import logging
import re
from functools import partial
from typing import Any

from pipelines.alerts.channels.base import Channel, Event, SendError, without_secrets
from pipelines.alerts.channels.pagerduty import PagerDuty
from pipelines.common.background import OutOfTimeError, call_within
from pipelines.common.http import is_permanent
from pipelines.common.wording import one_line

# Apprise escapes markup for each service, but not these mentions.
_MENTION = re.compile(r"@(?=(everyone|here|channel|all|room)\b)|(?<=<)(?=[@!#])")
_ZERO_WIDTH_SPACE = "\u200b"
# The URL schemes of services that keep incidents, with what Apprise calls an incident's id there.
INCIDENT_IDS = {
    **dict.fromkeys(["firehydrant", "goalert", "goalerts", "ilert", "incidentio"], "dedup"),
    **dict.fromkeys(["opsimate", "opsimates", "pagerduty", "squadcast"], "dedup"),
    **dict.fromkeys(["jira", "opsgenie"], "alias"),
    **dict.fromkeys(["splunk", "victorops"], "entity_id"),
    "pagertree": "thirdparty",
    "signl4": "external_id",
}
# Apprise may join the title to the body, or keep room for a count of parts.
_SPARE_CHARACTERS = 20
_TONES = {"critical": "failure", "warning": "warning"}


class Apprise(Channel):
    is_chat = True

    def send(self, event: Event) -> None:
        import apprise

        # Their logs quote URLs and payloads. Apprise's warnings come back in its result.
        logging.getLogger("apprise").propagate = False
        for name in ("apprise", "urllib3"):
            logging.getLogger(name).setLevel(logging.WARNING)
        # Apprise's own time limit would leave a thread behind that keeps the process from ending.
        asset = apprise.AppriseAsset(app_id="Bandwatch", service_timeout=0)
        service = apprise.Apprise.instantiate(self.url, asset=asset)
        if service is None:
            raise SendError("Apprise cannot read its url; see appriseit.com/services", permanent=True)
        service.socket_connect_timeout = service.socket_read_timeout = self.timeout
        self._prepare(service, event)
        defused = partial(_MENTION.sub, rf"\g<0>{_ZERO_WIDTH_SPACE}")
        title, body = defused(one_line(event.title, 240)), defused("\n".join(event.lines))
        links = "".join(f"\n{text}: {url}" for text, url in event.links.items())
        # Apprise would send a longer text as it is, for the service to refuse.
        if "overflow=" not in self.url:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
            room = max(service.body_maxlen - len(title) - len(links) - _SPARE_CHARACTERS, 0)
            body = body if len(body) <= room else f"{body[:room]}…"
        tone = "success" if event.action == "resolve" else _TONES[event.alert.severity]
        notify = partial(apprise.Apprise(service).notify, body + links, title, tone, body_format="text")
        try:
            result = call_within(self.timeout, notify)
        except OutOfTimeError:
            raise SendError(f"no answer within {self.timeout:g} s") from None
        if not result:
            words = " ".join(entry.message for entry in result.logs()) or "Apprise gave no reason"
            # The status of an HTTP service appears only in Apprise's words.
            status = re.search(r"error=(\d{3})\b", words)
            permanent = bool(status and is_permanent(int(status[1])))
            raise SendError(without_secrets(words, self.secrets), permanent=permanent)

    def _prepare(self, service: Any, event: Event) -> None:
        """Set what the service must know of the event besides its text. Most need nothing."""


class AppriseIncidents(Apprise):
    """Each alert is an incident. Left alone, Apprise pages for a resolve, or closes every incident."""

    is_chat = False
    seconds_apart = PagerDuty.seconds_apart

    def _prepare(self, service: Any, event: Event) -> None:
        scheme, key = self.settings.url_scheme, event.alert.key
        # An alias goes into a URL's path, where the slashes of a key would not do.
        is_alias = INCIDENT_IDS[scheme] == "alias"
        setattr(service, INCIDENT_IDS[scheme], hashlib.sha256(key.encode()).hexdigest() if is_alias else key)
        if event.action == "resolve" and is_alias:
            service.send = partial(_close_by_alias, service, scheme)
        elif event.action == "resolve":
            service.action = "close" if scheme.startswith("goalert") else "resolve"


def _close_by_alias(service: Any, scheme: str, body: str, **_: object) -> bool:
    """On Opsgenie and Jira, Apprise itself closes only an alert that it remembers having opened."""
    import requests
    from apprise.plugins import jira, opsgenie

    alerts = (jira.JIRA_API_LOOKUP if scheme == "jira" else opsgenie.OPSGENIE_API_LOOKUP)[service.region_name]
    url, note = f"{alerts}/{service.alias}/close", {"source": "Bandwatch", "note": body}
    return service._fetch(requests.post, url, note, {"identifierType": "alias"})[0]
