-- demand_query for PostgreSQL or DuckDB: each day's peak, from raw samples. Days are those of the
-- configured time zone.
SELECT cluster AS series, date_trunc('day', sampled_at) AS period, max(cores_used) AS actual
FROM usage_samples
WHERE sampled_at >= :start AND sampled_at < :end
GROUP BY 1, 2;
