-- bands_query for a table with a column per quantile: an 80% band, and P99 as an upper bound.
SELECT model AS agent, cluster AS series, forecast_for AS period, created_at AS issued_at,
       80 AS target_pct, 10 AS below_pct, p10 AS low, p90 AS high, p50 AS point
FROM capacity_forecasts
WHERE forecast_for >= :start AND forecast_for < :end
UNION ALL
SELECT model, cluster, forecast_for, created_at, 99, 0, NULL, p99, p50
FROM capacity_forecasts
WHERE forecast_for >= :start AND forecast_for < :end;
