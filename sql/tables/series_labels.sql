CREATE TABLE series_labels (
    series text,
    label  text,
    value  text,
    CONSTRAINT created_by_bandwatch CHECK (true)
);
