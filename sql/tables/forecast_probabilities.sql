CREATE TABLE forecast_probabilities (
    agent       text,
    event       text,
    period      timestamptz,
    issued_at   timestamptz,
    probability double precision,
    CONSTRAINT created_by_bandwatch CHECK (true)
);

CREATE INDEX forecast_probabilities_period ON forecast_probabilities (period);
