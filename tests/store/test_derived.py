"""The derived step: what it stores does not depend on the order of publishing, and readers only read it."""

import pandas as pd
import pytest
import sqlalchemy as sa

from pipelines.settings.model import Settings
from pipelines.store.derived import DerivedStep
from pipelines.store.reviews import stored_review
from pipelines.store.store import ResultsStore
from scoring.api import score_months
from scoring.schema.columns import DERIVED_TABLES, JUDGEMENT_TABLES
from tests.review.fleet import DECEMBER, NOVEMBER, OCTOBER, bands, demand


def scored(forecasts, actuals):
    sources = {"forecast_bands": pd.concat(forecasts), "realised_demand": actuals}
    return score_months(sources, "UTC", Settings().scoring)


@pytest.fixture(scope="module")
def months():
    """`disk` stops after October, and `cpu` is too narrow from November. In December, meters read 0."""
    october, november, december = map(demand, (OCTOBER, NOVEMBER, DECEMBER))
    dead = december.assign(actual=december["actual"].mask(december["series"] < "s4", 0))
    return {
        OCTOBER: scored([bands(october, agent, missed=0) for agent in ("cpu", "disk")], october),
        NOVEMBER: scored([bands(november, missed=0.4)], november[november["period"].dt.day > 1]),
        DECEMBER: scored([bands(december)], dead),
    }


def published(months, order, file="results.db", **alerts):
    settings = Settings.model_validate({"results": {"url": f"sqlite:///{file}"}, "alerts": alerts})
    store = ResultsStore(settings)
    for month in order:
        store.publish(month, months[month], month, settings.scoring)
    return store


def revision_tables(store, month):
    with store.database.reading() as connection:
        query = sa.text("SELECT name, parquet FROM revision_tables WHERE month = :month")
        return {
            name: content
            for name, content in connection.execute(query, {"month": month})
            if name not in DERIVED_TABLES
        }


def test_the_order_of_publishing_changes_nothing_that_is_derived_and_no_revision(months):
    forwards, backwards = published(months, months), published(months, [DECEMBER], "backwards.db")
    first_written = revision_tables(backwards, DECEMBER)
    published(months, [NOVEMBER, OCTOBER], "backwards.db")

    for name in ("trends", "gaps", "corrections", *JUDGEMENT_TABLES):
        rows = forwards.read(name)
        assert len(rows), name
        pd.testing.assert_frame_equal(backwards.read(name), rows, obj=name)
    assert revision_tables(backwards, DECEMBER) == first_written
    assert (list(forwards.revised_times()), list(backwards.revised_times())) == ([], [NOVEMBER, DECEMBER])
    judged = forwards.read("judged_agents").sort_values(["month", "agent"])
    assert judged[["agent", "status", "severity", "last_bands"]].fillna("").to_numpy().tolist() == [
        ["cpu", "underconfident", "", ""],
        ["disk", "underconfident", "", ""],
        ["cpu", "overconfident", "critical", ""],
        ["disk", "stopped", "", OCTOBER],
        ["cpu", "overconfident", "warning", ""],
        ["disk", "stopped", "", OCTOBER],
    ]


def test_a_new_limit_counts_once_the_month_is_run_again(months):
    # One day in thirty has no actual: 3.3% of the rows.
    strict = Settings.model_validate({"alerts": {"max_unscorable_pct": 1}})
    store = published(months, [NOVEMBER], max_unscorable_pct=5)
    assert stored_review(store, NOVEMBER, strict, []).data_problems == []
    assert stored_review(store, NOVEMBER, strict, [], judge_again=True).agent("cpu").judgement.lost_too_many

    store = published(months, [NOVEMBER], max_unscorable_pct=1)
    assert store.current_revisions() == {NOVEMBER: 1}
    [problem] = stored_review(store, NOVEMBER, Settings(), []).data_problems
    assert "10 of 300 rows" in problem and "over the limit of 1%" in problem


def test_migration_mends_the_severity_that_was_stored_for_a_dead_meter(months):
    store = published(months, [NOVEMBER, DECEMBER])
    as_released = store.read("trends", [DECEMBER]).drop(columns="revision").assign(severity="critical")
    with store.database.transaction() as connection:
        store.write(DECEMBER, {"trends": as_released})
        connection.execute(sa.text("DELETE FROM revision_tables WHERE name LIKE 'judged%'"))
        DerivedStep(store, Settings(), pytest.fail).after_migration()
        in_sql = connection.scalars(sa.text("SELECT severity FROM trends ORDER BY month")).all()
    assert in_sql == list(store.read("trends")["severity"]) == ["critical", "warning"]
    assert list(store.read("judged_agents")["severity"]) == ["critical", "warning"]
