-- Every column, because an optional one may be absent.
SELECT * FROM realised_demand WHERE period >= :start AND period < :end
