"""Reaching a database: passwords as people paste them, and a pooler in between."""

import uuid

import pytest
from pydantic import SecretStr

from pipelines.common.database import parse_url
from pipelines.common.errors import UsageError
from pipelines.common.redaction import redact, register_url_secrets
from scoring.schema.sources import BANDS
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment, heard, webhook
from tests.inputs.warehouse.databases import BANDS_HEADER, Database
from tests.support.http import Receiver
from tests.support.pgbouncer import pgbouncer
from tests.support.postgres import PASSWORD


@pytest.mark.parametrize(
    ("url", "user", "password"),
    [
        ("me:head@tail@db/x", "me", "head@tail"),
        ("me:a/b?c#d@e@@db:5432/x?application_name=me@work", "me", "a/b?c#d@e@"),
        ("me@server:a%40b@db/x", "me@server", "a@b"),
        ("me@db:5432/x", "me", None),
    ],
)
def test_a_password_ends_at_the_last_at_sign_before_the_host(url, user, password):
    parsed = parse_url(SecretStr(f"postgresql://{url}"))
    assert (parsed.username, parsed.password, parsed.host, parsed.database) == (user, password, "db", "x")


@pytest.mark.parametrize(
    "url", ["me:head@tail/more@db/x", "me:head@tail?a=b@db/x", "me@db:5432/x?password=head@tail"]
)
def test_a_url_that_can_be_read_two_ways_is_refused_unquoted(url):
    with pytest.raises(UsageError, match="%40") as caught:
        parse_url(SecretStr(f"postgresql://{url}"))
    assert "tail" not in str(caught.value)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("password authentication failed", "password authentication failed"),
        ("no host 'fail' with port word", "no host '***' with port ***"),
        ("no path /x%2Fword", "no path /x%2F***"),
        ("sentfail/wordtwice", "sent***twice"),
    ],
)
def test_a_piece_of_a_password_is_masked_but_not_inside_an_ordinary_word(message, shown):
    register_url_secrets("postgresql://me:fail/word@db/x")
    assert redact(message) == shown


def test_a_password_with_a_bare_at_sign_logs_in_and_is_never_shown(postgres, bandwatch):
    owner, role = Database(postgres.new_database()), f"role_{uuid.uuid4().hex[:8]}"
    owner.run(f"CREATE ROLE {role} SUPERUSER LOGIN PASSWORD 'h3ad@t4il'")
    url = owner.url.replace(f"bandwatch:{PASSWORD}", f"{role}:h3ad@t4il")
    Database(url).load(forecast_bands=BANDS_HEADER + "a,cpu,2025-03-02,90,1,2")
    assert Database(url).read(BANDS, "high") == [(2,)]

    wrong = url.replace("t4il", "t4il-wrong")
    Database(wrong).configure(f'[results]\nurl = "{wrong}"')
    output = bandwatch("doctor", status=1).output
    assert output.count("password authentication failed") == 2
    assert not {"h3ad", "t4il"} & {output[place : place + 4] for place in range(len(output))}


def test_both_databases_work_behind_pgbouncer(postgres, caplog):
    with pgbouncer(postgres) as url, Receiver() as hook:
        site = Deployment(channels=[webhook(hook)], results={"url": url, "schema": "audit"})
        agents = [f"agent-{number}" for number in range(8)]
        site.run(BEFORE, dict.fromkeys(agents, BAD), notify=True)
        site.run(LAST, dict.fromkeys(agents, FINE))
        assert [action for action, _ in heard(hook)] == ["trigger"] * 8 + ["resolve"] * 8

        warehouse = Database(url)
        for high in (2, 3):
            warehouse.load(forecast_bands=BANDS_HEADER + f"a,cpu,2025-03-02,90,1,{high}")
            assert warehouse.read(BANDS, "high") == [(high,)]
    assert "row by row" not in caplog.text
