"""What a task consists of. In its text, `$f`, `$xs` and the like stand for names drawn by `surface`."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from textwrap import dedent
from typing import Any


class Form:
    """One correct implementation, and for each fault family the (old, new) replacement that breaks it.

    What is wrong in one form is often right in another, so that spotting a token is not enough.
    """

    def __init__(self, body: str, **faults: tuple[str, str]) -> None:
        self.body = dedent(body).strip()
        self.faults = faults


@dataclass(frozen=True)
class Template:
    id: str
    function_names: tuple[str, ...]
    parameters: str
    specs: tuple[str, ...]
    forms: tuple[Form, ...]
    # Gives the tests their expected values. It shares no code with the forms.
    solve: Callable[..., Any]
    # One test's arguments. It does not know the fault, so the tests give nothing away and some miss it.
    draw: Callable[[Random], tuple[Any, ...]]

    @property
    def families(self) -> list[str]:
        return list(self.forms[0].faults)
