CREATE TABLE realised_outcomes (
    event   text,
    outcome double precision,
    CONSTRAINT created_by_bandwatch CHECK (true)
);
