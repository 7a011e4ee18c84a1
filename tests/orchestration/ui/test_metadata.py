import dagster as dg
import numpy as np
import pandas as pd
import pytest

from pipelines.orchestration.ui.metadata import scorecard_metadata, trend_metadata
from pipelines.orchestration.ui.tables import column_schema
from pipelines.settings.model import Settings
from pipelines.store.reviews import stored_review
from scoring.schema.columns import COLUMNS, SCOPE
from tests.pages.months import AWKWARD_NAMES, MONTH, MONTH_BEFORE, bands, probabilities, stored


def reviewed(store):
    return stored_review(store, MONTH, Settings(), [], for_charts=True)


def cells(table, *columns):
    return [tuple(record.data[column] for column in columns) for record in table.records]


def size(metadata):
    return len(dg.serialize_value(dg.AssetMaterialization("scorecards", metadata=metadata)))


def test_a_month_is_shown_worst_first_with_charts_and_figures():
    store = stored(
        bands("bad", above=150, month=MONTH_BEFORE),
        bands("quiet", above=30, below=30, month=MONTH_BEFORE),
        bands("all-right", above=27, below=27),
        bands("bad", above=100, below=20),
        bands("bad", series="new", periods=7).assign(actual=np.nan),
        bands("worse", above=240),
        probabilities("sure", 0.95),
    )
    metadata = scorecard_metadata(reviewed(store))
    assert metadata["summary"].startswith("March 2026: 3 of 5 agents broke a promise; 1 stopped forecasting.")
    assert cells(metadata["attention"], "agent") == [("worse",), ("sure",), ("bad",), ("quiet",)]
    assert cells(metadata["scorecards"], "agent", "missed") == [
        ("worse", "240 above, 0 below"),
        ("bad", "100 above, 20 below"),
        ("all-right", "27 above, 27 below"),
    ]
    assert cells(metadata["scorecards"], "covered")[1] == ("80% of 600",)
    assert list(metadata)[:3] == ["summary", "pages", "agents"]
    assert list(metadata).index("scorecards") < list(metadata).index("attention")
    assert cells(metadata["probabilities"], "agent", "events", "ece") == [("sure", 400, "0.25")]
    assert "data:image/svg+xml" in metadata["chart_promises"].value
    assert {name: value for name, value in metadata.items() if isinstance(value, int | float)} == {
        "agents": 5,
        "overconfident_agents": 3,
        "stopped_agents": 1,
        "rows_scored": 2200,
        "rows_not_scored": 7,
        "mean_gap_pct": -13.0,
        "worst_gap_pct": -30.0,
    }

    trends = trend_metadata(reviewed(store))
    shown = cells(trends["trends"], "agent", "streak", "verdict", "severity")
    assert shown[1] == ("bad", 2, "▼\xa0overconfident", "critical")
    assert (trends["critical_agents"], trends["longest_streak"]) == (3, 2)
    assert "data:image/svg+xml" in trends["chart_verdicts"].value


def test_an_agent_paged_on_three_months_is_not_excused_as_chance():
    months = ["2026-01", MONTH_BEFORE, MONTH]
    daily = (bands("slow", above=6, periods=28, month=month, freq="D") for month in months)
    store = stored(*daily, months=months)
    assert list(store.read("scorecards", [MONTH])["evidence"]) == ["weak"]
    assert list(store.read("trends", [MONTH])["severity"]) == ["critical"]
    [(story,)] = cells(scorecard_metadata(reviewed(store))["attention"], "what happened")
    # 66 of 84.
    assert "hardly the last 3 months together, which covered 78%" in story


def test_an_empty_month_says_so_and_plots_no_gap():
    store = stored()
    metadata = scorecard_metadata(reviewed(store))
    assert metadata["summary"].startswith("March 2026: No forecasts were found for March 2026")
    assert "mean_gap_pct" not in metadata
    assert trend_metadata(reviewed(store))["critical_agents"] == 0


def test_many_agents_stay_bounded_and_say_what_is_left_out():
    names = pd.DataFrame({"agent": [f"{number:04d}-{'x' * 195}" for number in range(200)]})
    store = stored(
        names.merge(bands("", above=12, periods=24).drop(columns="agent"), how="cross"), months=[MONTH]
    )
    metadata, trends = scorecard_metadata(reviewed(store)), trend_metadata(reviewed(store))
    assert size(metadata) + size(trends) < 300_000
    assert metadata["overconfident_agents"] == 200
    assert "of 200 rows" in metadata["scorecards_left_out"]
    assert "`bandwatch show scorecards --month 2026-03`" in metadata["scorecards_left_out"]
    assert "of 200 rows" in trends["trends_left_out"]


def test_names_reach_table_cells_whole_and_never_markdown():
    names = AWKWARD_NAMES[:-1]
    metadata = scorecard_metadata(reviewed(stored(*(bands(name, above=200, series=name) for name in names))))
    shown = [agent for (agent,) in cells(metadata["scorecards"], "agent")]
    assert {agent.replace("\u200b", "") for agent in shown} == set(names)
    assert "\u200b".join(["W" * 20] * 10) in shown
    markdown = "".join(one.value for one in metadata.values() if isinstance(one, dg.MarkdownMetadataValue))
    assert markdown
    assert not set("<>|$`需") & set(markdown)


@pytest.mark.parametrize("table", ["scorecards", "trends"])
def test_every_column_of_an_asset_is_described(table):
    [schema] = column_schema(table).values()
    assert [column.name for column in schema.columns if column.description] == [
        name for name in COLUMNS[table] if name not in SCOPE
    ]
