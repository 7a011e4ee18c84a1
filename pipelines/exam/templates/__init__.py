"""The tasks, in which `$xs` and the like stand for names. Any change needs a new `generator.VERSION`."""

from collections.abc import Callable
from random import Random
from textwrap import dedent, indent
from typing import Any, NamedTuple


class Template(NamedTuple):
    id: str
    function_names: tuple[str, ...]
    parameters: str
    specs: tuple[str, ...]
    families: tuple[str, ...]
    # Each correct implementation, and for each of the `families` the (old, new) replacement that breaks it.
    # What is wrong in one form is often right in another, so that spotting a token is not enough.
    forms: dict[str, list[tuple[str, str]]]
    # Gives the tests their expected values. It shares no code with the forms.
    solve: Callable[..., Any]
    # One test's arguments. It does not know the fault, so the tests give nothing away and some miss it.
    draw: Callable[[Random], tuple[Any, ...]]

    def write_function(self, form: str, fault_family: str | None) -> str:
        body = form.replace(*self.forms[form][self.families.index(fault_family)]) if fault_family else form
        return f"def $f({self.parameters}):\n{indent(dedent(body).strip(), '    ')}"
