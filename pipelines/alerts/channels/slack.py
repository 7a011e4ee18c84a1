"""Slack's incoming webhooks. Users' text goes only where Slack reads no markup."""

import html
import re

from pipelines.alerts.channels.base import Channel, Event

_SECTION_LIMIT, _MOST_SECTIONS = 3000, 40


class Slack(Channel):
    is_chat = True
    seconds_apart = 1.0

    def send(self, event: Event) -> None:
        links = [f"<{_escape(url).replace('|', '%7C')}|{text}>" for text, url in event.links.items()]
        blocks = [
            {"type": "section", "text": {"type": "plain_text", "text": _escape(text), "emoji": False}}
            for text in (event.title, *"\n".join(event.lines).split("\n\n")[:_MOST_SECTIONS])
            if text
        ]
        footer = {"type": "mrkdwn", "text": " · ".join(links), "verbatim": True}
        # `text` is what a phone's notification shows.
        message = {"text": _escape(event.title), "mrkdwn": False}
        self.post(message | {"blocks": [*blocks, {"type": "context", "elements": [footer]}]})


def _escape(text: str) -> str:
    escaped = html.escape(text, quote=False)
    if len(escaped) <= _SECTION_LIMIT:
        return escaped
    return re.sub(r"&\w*$", "", escaped[: _SECTION_LIMIT - 1]) + "…"
