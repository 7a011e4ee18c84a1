"""Bandwatch's own columns. Also the layout of any file that `--map` describes."""

from pipelines.formats.layouts.base import Layout

LAYOUT = Layout(
    "canonical", fits=lambda header: header.has("period", "low", "high") or header.has("event", "probability")
)
