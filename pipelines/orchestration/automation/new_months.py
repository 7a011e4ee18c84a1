"""Dagster fixes the first partition when it loads the definitions, so an earlier month needs a reload."""

import time
from contextlib import suppress

import httpx

from pipelines.settings.model import Settings
from pipelines.settings.months import first_month

_SECONDS_BETWEEN_LOOKS = 2
_RELOAD = {"query": "mutation { reloadWorkspace { __typename } }"}


def offer_new_months(settings: Settings, ui_url: str) -> None:
    """For as long as the process lives: have the UI reload whenever an earlier month is loaded or run."""
    offered = first_month(settings)
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if (first := first_month(settings)) < offered:
            # The UI may still be starting.
            with suppress(httpx.HTTPError):
                httpx.post(f"{ui_url}/graphql", json=_RELOAD, timeout=180, trust_env=False).raise_for_status()
                offered = first
