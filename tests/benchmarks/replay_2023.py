"""What a pager and Slack hear of 2023 on `vm-demand`: `python -m tests.benchmarks.replay_2023 FOLDER`.

FOLDER holds that data set. It uses only the command line, so BANDWATCH may name another release's.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import tomlkit

from tests.support.http import Receiver

TEAMS = {"region-1": "east", "region-2": "east", "region-3": "west", "region-4": "west"}


def main(data):
    command = os.environ.get("BANDWATCH", str(Path(sys.executable).with_name("bandwatch")))
    with tempfile.TemporaryDirectory() as folder, Receiver() as hook, Receiver() as chat:
        settings = {
            "scoring": {"leads": ["7d", "28d"], "group_by": ["team"]},
            "series": [{"name": name, "labels": {"team": team}} for name, team in TEAMS.items()],
            "channels": [
                {"name": "hook", "kind": "webhook", "url": hook.url},
                {"name": "chat", "kind": "slack", "url": chat.url},
            ],
        }
        Path(folder, "bandwatch.toml").write_text(tomlkit.dumps(settings))
        files = [Path(data, name).resolve() for name in ("forecast_bands.csv.gz", "daily_peak.csv.gz")]
        for arguments in (["load", *files], ["run", "--from", "2023-01", "--to", "2023-12", "--notify"]):
            subprocess.run([command, *arguments], cwd=folder, check=True, capture_output=True)
        for message in chat.events:
            print(*(block["text"]["text"] for block in message["blocks"] if "text" in block), "", sep="\n")
        triggers = Counter(event["severity"] for event in hook.events if event["action"] == "trigger")
        print(f"{triggers.total()} triggers, {triggers['critical']} pages, {len(chat.events)} Slack messages")


if __name__ == "__main__":
    main(*sys.argv[1:])
