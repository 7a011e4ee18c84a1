-- Outcomes have no period. Bandwatch keeps those of the events forecast for the month.
SELECT * FROM realised_outcomes
