"""The mathematics of Bandwatch: frames in, frames out. No I/O, clock, Dagster or SQL."""
