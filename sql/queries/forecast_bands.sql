-- Every column, because an optional one may be absent.
SELECT * FROM forecast_bands WHERE period >= :start AND period < :end
