-- For PostgreSQL and SQLite, which holds times as UTC text. There is no unique key and no NOT NULL:
-- repeated and empty values are stored as given, and scoring counts them.
CREATE TABLE forecast_bands (
    agent      text,
    series     text,
    period     timestamptz,
    target_pct double precision,
    below_pct  double precision,
    issued_at  timestamptz,
    low        double precision,
    high       double precision,
    point      double precision,
    CONSTRAINT created_by_bandwatch CHECK (true)
);

CREATE INDEX forecast_bands_period ON forecast_bands (period);
