"""A fault that goes on is one alert on each channel. The rules alone, on findings that are written out."""

from dataclasses import replace

import pytest

from pipelines.alerts.month_rules import MonthEvidence, Notify, month_changes
from pipelines.alerts.stages import KnownAlerts, run_stages
from pipelines.alerts.watch_rules import early_warning_changes, watch_changes
from pipelines.common.alert import Finding
from pipelines.settings.alerts import ChannelSettings

FILTERS = {
    "all": {},
    "pager": {"min_severity": "critical"},
    "db": {"labels": {"team": "db"}},
    "web": {"labels": {"team": "web"}},
}


def fault(covered=70, severity="critical", series=("db",), groups=(), kind="overconfident"):
    """An agent's finding and its groups' parts. Each series is a team, and the bound is 10 points up."""
    level = {"forecast": "90%", "target_pct": 90, "coverage_pct": covered, "severity": severity}
    level |= {"coverage_upper": (covered + 10) / 100, "series": list(series)}
    notes = [{"name": name, "labels": {"team": name}, "line": ""} for name in series]
    of_groups = [level | {"label": "team", "group": name, "series": [name]} for name in groups]
    whole = Finding(
        month="",
        kind=kind,
        agent="cpu",
        severity=severity,
        summary="",
        figures=[level, *of_groups],
        series=notes,
    )
    return [whole] + [
        replace(whole, part=f"team={name}", group=name, labels={"team": name}, figures=[figures], series=[])
        for name, figures in zip(groups, of_groups, strict=True)
    ]


class Year:
    def __init__(self, **filters):
        hook = {"kind": "webhook", "url": "http://127.0.0.1/never-used"}
        channels = [ChannelSettings(name=name, **hook, **each) for name, each in (filters or FILTERS).items()]
        self.known, self.number = KnownAlerts("prod", channels), 0

    def month(self, found=(), step=1, notify=Notify.ALL, **evidence):
        """What each channel is sent, such as `+3` for the trigger of an alert that March raised."""
        self.number += step
        month, before = f"2026-{self.number:02}", set(self.known.deliveries)
        found = [replace(one, month=month) for one in found]
        evidence = MonthEvidence(month, found, **evidence)
        # Running a month again must change nothing.
        for _ in range(2):
            run_stages(month_changes(evidence, self.known, notify), self.known)
            run_stages(early_warning_changes(evidence, self.known), self.known)
        sent = {}
        for one in sorted(set(self.known.deliveries) - before, key=lambda one: one.action == "resolve"):
            sign = "+" if one.action == "trigger" else "-"
            sent[one.channel] = sent.get(one.channel, "") + sign + str(int(one.key.split("/")[2][5:]))
        return sent

    @property
    def open(self):
        return [(one.kind, one.first_month, one.month) for one in self.known.alerts if one.state == "open"]


def to(event, *channels):
    return dict.fromkeys(channels or ("all", "pager", "db"), event)


def test_a_year_of_the_same_fault_is_one_trigger_and_one_resolve():
    year = Year()
    assert year.month(fault(70)) == to("+1")
    for covered, severity in [(60, "critical"), (84, "warning"), (51, "critical")] * 3:
        assert year.month(fault(covered, severity)) == {}
    assert year.open == [("overconfident", "2026-01", "2026-10")]
    assert year.month() == to("-1")
    assert year.month(fault(70)) == to("+12")


def test_a_slow_slide_is_held_against_what_was_sent():
    year = Year()
    sent = [year.month(fault(covered)) for covered in (70, 60, 50, 40)]
    assert sent == [to("+1"), {}, to("+3-1"), {}]


def test_a_team_that_it_reaches_is_told_and_one_that_recovers_is_let_go():
    year = Year()
    year.month(fault())
    assert year.month(fault(series=["db", "web"])) == {"web": "+1"}
    assert year.month(fault(series=["web"]), why_series_still_fail=lambda alert: "db covered 80%") == {}
    assert year.month(fault(series=["web"])) == {"db": "-1"}
    assert year.month(fault(series=["db", "web"])) == to("+5-1", "all", "pager", "web") | {"db": "+5"}


def test_a_second_group_pages_again_and_leaves_the_first_alone():
    year = Year()
    year.month(fault(groups=["db"]))
    both = fault(series=["db", "web"], groups=["db", "web"])
    assert year.month(both) == to("+2-1", "all", "pager") | {"web": "+2"}
    assert year.month(both) == {}


@pytest.mark.parametrize("groups", [([], ["db"]), (["db"], [])], ids=["gains a part", "loses its part"])
def test_a_team_never_has_both_the_agents_alert_and_its_own_part(groups):
    year = Year()
    sent = [
        year.month(fault(groups=each), why_not_recovered=lambda alert: "it covered 70%") for each in groups
    ]
    assert sent == [to("+1"), {}]


def test_what_could_not_be_judged_is_carried_until_it_is():
    def lacks_db(alert):
        return "db was not scored" if any("db" in each["series"] for each in alert.figures) else None

    year, blind = Year(all={}), {"why_not_replaced": lacks_db, "why_not_recovered": lacks_db}
    year.month(fault())
    assert [year.month(found, **blind) for found in (fault(series=["web"]), fault(series=["web"]), [])] == [
        {}
    ] * 3
    assert year.month() == {"all": "-1"}


def test_a_backfilled_month_joins_the_alert_once_it_notifies():
    year = Year()
    year.month(fault())
    assert (year.month(fault(), notify=Notify.URGENT), year.month(fault(), step=0)) == ({}, {})
    assert [one.state for one in year.known.alerts] == ["open", "superseded"]


def test_correcting_the_last_month_resolves_it_and_correcting_an_earlier_one_does_not():
    year = Year()
    year.month(fault()), year.month(fault())
    assert (year.month(step=-1), year.month()) == ({}, to("-1"))
    assert [one.state for one in year.known.alerts] == ["resolved"]


def test_a_hot_spot_and_an_overconfidence_on_its_series_are_one_fault():
    year, hot = Year(all={}), fault(severity="warning", kind="hot_spot")
    assert [year.month(hot), year.month(fault())] == [{"all": "+1"}, {"all": "+2-1"}]
    again = {"why_not_recovered": lambda alert: "db failed again"}
    assert year.month(hot, **again) == {}
    assert year.month(fault(severity="warning", series=["web"], kind="hot_spot"), **again) == {"all": "+4"}


def test_an_early_warning_ends_on_each_channel_that_has_the_months_alert():
    year = Year(all={}, early={"kinds": ["early_warning"]})
    [warning] = fault(severity="warning", kind="early_warning")
    so_far = {"provisional": True, "since": "2026-01-10", "as_of": "2026-01-14"}
    warning = replace(warning, month="2026-01", figures=[warning.figures[0] | so_far])
    run_stages(watch_changes([warning], lambda alert: None, year.known), year.known)
    assert year.month(fault()) == {"all": "+1-1"}
    assert [kind for kind, *_ in year.open] == ["early_warning", "overconfident"]
