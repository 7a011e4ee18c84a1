"""The one word, mark and order that an agent's month gets wherever it is shown."""

from enum import Enum


class Status(Enum):
    """Worst first. Each has a mark of its own, so that nothing depends on telling colours apart."""

    OVERCONFIDENT = ("overconfident", "▼")
    STOPPED = ("stopped", "✕")
    INSUFFICIENT_DATA = ("insufficient data", "?")
    BIASED = ("biased", "■")
    LOOK = ("needs a look", "◆")
    UNDERCONFIDENT = ("underconfident", "▲")
    CALIBRATED = ("calibrated", "●")

    def __init__(self, label: str, mark: str) -> None:
        self.label = label
        self.mark = mark
        self.style = self.name.lower()
        self.order = len(type(self).__members__)

    def __lt__(self, other: "Status") -> bool:
        return self.order < other.order


VERDICTS = {status.style: status for status in Status}
