"""The checks behind `bandwatch doctor`. They read as a run would, and write and send nothing."""
