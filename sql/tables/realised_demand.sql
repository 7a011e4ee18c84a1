CREATE TABLE realised_demand (
    series      text,
    period      timestamptz,
    recorded_at timestamptz,
    actual      double precision,
    capacity    double precision,
    CONSTRAINT created_by_bandwatch CHECK (true)
);

CREATE INDEX realised_demand_period ON realised_demand (period);
