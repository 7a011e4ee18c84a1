"""Published files, scored untouched with options only."""

import json

import pandas as pd
import pytest

from scoring.api import score_months
from scoring.schema.rules import Rules
from tests.inputs.files.helpers import read
from tests.support.environment import shared_data

pytestmark = pytest.mark.slow


def records(frame, columns):
    return sorted(frame[columns].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("agent", "prefix"), [("day-ahead", "Day-ahead 6PM"), ("most-recent", "Most recent")]
)
def test_the_grid_operators_own_file_gives_the_expected_scorecards(bandwatch, agent, prefix):
    folder = shared_data("grid-load")
    result = bandwatch(
        *("score", folder / "as-published.csv", "--timezone=Europe/Brussels", "--format=json"),
        *(f"--agent={agent}", "--series=belgium", "--target-pct=80", "--map=period=Datetime"),
        *("--map=actual=Total Load", f"--map=low={prefix} P10", f"--map=high={prefix} P90"),
    )
    expected = pd.read_csv(folder / "expected.csv").query("agent == @agent")
    assert len(expected) == 12
    assert records(pd.DataFrame(json.loads(result.stdout)), list(expected)) == records(
        expected, list(expected)
    )


@pytest.mark.parametrize("target", ["ILI ED visits", "Flu ED visits pct"])
def test_a_forecast_hub_gives_its_published_scores_pooled_by_month(target):

    folder = shared_data("metrocast")
    frames = read(folder / "hub", f"--where=target={target}")
    tables = score_months(frames, "UTC", Rules(forecasts="all", allow_late=True))

    weeks = pd.read_csv(
        folder / "published" / target.lower().replace(" ", "-") / "target_end_date/scores.csv"
    )
    scores = ["wis", "interval_coverage_50", "interval_coverage_95"]
    weeks[scores] = weeks[scores].mul(weeks["n"], axis=0)
    months = weeks.groupby([weeks["target_end_date"].str[:7], "model_id"])[["n", *scores]].sum()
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
