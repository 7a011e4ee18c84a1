-- The source tables that `bandwatch load` created, and the zone in which it read times without an offset.
CREATE TABLE bandwatch_tables (
    name           text PRIMARY KEY,
    format_version integer NOT NULL,
    timezone       text NOT NULL
);
