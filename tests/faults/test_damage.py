"""A stored month that cannot be read is named, and running it again mends it."""

import pytest
import sqlalchemy as sa

from pipelines.common.errors import DamagedMonthError
from pipelines.common.months import add_months
from tests.alerts.deployment import BAD, BEFORE, LAST, Deployment, heard, load, webhook, write_settings

FIRST = add_months(LAST, -2)
TRUNCATED = "UPDATE revision_tables SET parquet = substr(parquet, 1, 40) WHERE month = :month AND name = '{}'"


def damage(site, statement, month, **values):
    with site.store.database.transaction() as connection:
        assert connection.execute(sa.text(statement), {"month": month, **values}).rowcount


@pytest.mark.slow
def test_the_alert_names_the_month_and_catch_up_repairs_it(bandwatch, hook, without_dagster):
    values = {"channels": [webhook(hook, kinds=["run_failed"])], "schedule": {"day": 1, "hour": 0}}
    site = write_settings(Deployment(**values))
    site.publish(BEFORE, {"cpu": BAD})
    load(bandwatch, {BEFORE: BAD, LAST: BAD})
    damage(site, TRUNCATED.format("scorecards"), BEFORE)

    advice = f"The stored results of {BEFORE} are damaged. `bandwatch run --month {BEFORE}` replaces them."
    assert advice in bandwatch("show", status=1).stderr
    bandwatch("run", status=1)
    assert hook.events[0]["details"][0] == advice

    assert f"Running {BEFORE}: its stored results are damaged." in bandwatch("catch-up").stderr
    assert [action for action, _ in heard(hook)] == ["trigger", "resolve"]
    assert list(site.store.read("trends")["streak"]) == [1, 2]


@pytest.mark.slow
def test_two_damaged_months_are_mended_oldest_first():
    site = Deployment()
    for month in (FIRST, BEFORE):
        site.publish(month, {"cpu": BAD})
    damage(site, "UPDATE revisions SET settings = '{' WHERE month = :month", FIRST)
    damage(site, TRUNCATED.format("hits"), BEFORE)
    with pytest.raises(DamagedMonthError, match=f"{FIRST}|{BEFORE}"):
        site.publish(LAST, {"cpu": BAD})
    for month in (FIRST, BEFORE):
        site.publish(month, {"cpu": BAD})
    site.publish(LAST, {"cpu": BAD})
    assert list(site.store.read("trends")[["streak", "revision"]].itertuples(index=False)) == [
        (1, 2),
        (2, 2),
        (3, 1),
    ]


def test_one_changed_bit_is_noticed_also_in_a_table_that_no_run_compares():
    site = Deployment()
    site.publish(LAST, {"cpu": BAD})
    where = "WHERE month = :month AND name = 'trends'"
    with site.store.database.reading() as connection:
        content = connection.scalar(sa.text(f"SELECT parquet FROM revision_tables {where}"), {"month": LAST})
    damage(
        site, f"UPDATE revision_tables SET parquet = :new {where}", LAST, new=content.replace(b"cpu", b"cqu")
    )
    assert site.store.is_damaged(LAST)
    site.publish(LAST, {"cpu": BAD})
    assert list(site.store.read("trends")["agent"]) == ["cpu"]


def test_a_month_that_damage_left_unjudged_is_still_shown(bandwatch):
    site = write_settings(Deployment())
    site.publish(BEFORE, {"cpu": BAD, "gone": BAD})
    site.publish(LAST, {"cpu": BAD}, said=0.6)
    site.alert(LAST)
    damage(site, "DELETE FROM revision_tables WHERE month = :month AND name LIKE 'judged%'", LAST)
    assert "gone stopped forecasting" in bandwatch("show").stderr
