-- Every column, because an optional one may be absent.
SELECT * FROM forecast_probabilities WHERE period >= :start AND period < :end
