"""The `[dagster]` settings, for a monitor that shares a Dagster deployment."""

import re
from typing import Annotated

from pydantic import Field, field_validator

from scoring.schema.rules import StrictModel
from scoring.schema.sources import SOURCES

AssetKey = Annotated[str, Field(pattern=r"^[^/]+(/[^/]+)*$")]


class DagsterSettings(StrictModel):
    """`upstream` has, for each source, the keys of the host's assets that fill it."""

    key_prefix: str | None = None
    upstream: dict[str, tuple[AssetKey, ...]] = Field(default_factory=dict)
    exam: bool = True

    @property
    def key_parts(self) -> list[str]:
        return self.key_prefix.split("/") if self.key_prefix else []

    @field_validator("key_prefix")
    @classmethod
    def _can_start_a_name(cls, prefix: str | None) -> str | None:
        if prefix is not None and not re.fullmatch(r"(?=.{1,40}$)[A-Za-z]\w*(/\w+)*", prefix, re.ASCII):
            raise ValueError("write up to 40 letters, digits and _, as in 'capacity' or 'infra/capacity'")
        return prefix

    @field_validator("upstream")
    @classmethod
    def _is_by_source(cls, upstream: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        if unknown := sorted(upstream.keys() - SOURCES.keys()):
            raise ValueError(f"{unknown[0]!r} is not a source; they are {', '.join(SOURCES)}")
        return upstream
