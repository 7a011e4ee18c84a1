"""Published files, scored untouched with options only."""

import pandas as pd
import pytest

from scoring.api import score_months
from scoring.schema.rules import Rules
from tests.inputs.files.helpers import read
from tests.support.environment import shared_data

pytestmark = pytest.mark.slow


def records(frame, columns):
    return sorted(frame[columns].itertuples(index=False, name=None))


def test_the_grid_operators_own_file_gives_the_expected_scorecards():
    folder, zone, bands = shared_data("grid-load"), "Europe/Brussels", []
    for agent, prefix in {"day-ahead": "Day-ahead 6PM", "most-recent": "Most recent"}.items():
        frames = read(
            *(folder / "as-published.csv", f"--agent={agent}", "--series=belgium", "--target-pct=80"),
            *("--map=actual=Total Load", f"--map=low={prefix} P10", f"--map=high={prefix} P90"),
            timezone=zone,
        )
        bands.append(frames["forecast_bands"])
    cards = score_months(frames | {"forecast_bands": pd.concat(bands)}, zone, Rules())["scorecards"]
    expected = pd.read_csv(folder / "expected.csv").query("agent in ('day-ahead', 'most-recent')")
    assert len(expected) == 24
    assert records(cards, list(expected)) == records(expected, list(expected))


def test_a_forecast_hub_gives_its_published_scores_pooled_by_month():
    folder = shared_data("metrocast")
    targets = {"ILI ED visits": "ili-ed-visits", "Flu ED visits pct": "flu-ed-visits-pct"}
    frames = read(folder / "hub", "--map=series=target+location")
    # Each target is published by itself, so a model counts as an agent for each.
    bands = frames["forecast_bands"]
    bands["agent"] += bands["series"].str.replace("/.*", "", regex=True)
    tables = score_months(frames, "UTC", Rules(forecasts="all", allow_late=True))

    weeks = pd.concat(
        pd.read_csv(folder / "published" / slug / "target_end_date/scores.csv").assign(target=name)
        for name, slug in targets.items()
    ).reset_index(drop=True)
    scores = ["wis", "interval_coverage_50", "interval_coverage_95"]
    weeks[scores] = weeks[scores].mul(weeks["n"], axis=0)
    agents = weeks["model_id"] + weeks["target"]
    months = weeks.groupby([weeks["target_end_date"].str[:7], agents])[["n", *scores]].sum()
    for level in (50, 95):
        cards = (
            tables["scorecards"].query("target_pct == @level and periods > 0").set_index(["month", "agent"])
        )
        assert cards["periods"].to_dict() == months["n"].to_dict()
        assert cards["covered"].to_dict() == months[f"interval_coverage_{level}"].round().to_dict()
    wis = tables["metrics"].query("metric == 'wis'").set_index(["month", "agent"])["value"].dropna()
    assert wis.to_dict() == pytest.approx((months["wis"] / months["n"]).to_dict())


def test_game_forecasts_meet_their_outcomes():
    maps = ["event=date+team1", "period=date", "probability=prob1", "outcome=prob1_outcome"]
    frames = read(shared_data("nba-games"), "--agent=538", *(f"--map={each}" for each in maps))
    games = frames["forecast_probabilities"].merge(frames["realised_outcomes"], on="event", validate="1:1")
    assert len(games) == 8886
    assert ((games["probability"] - games["outcome"]) ** 2).mean() == pytest.approx(0.214654, abs=1e-6)
