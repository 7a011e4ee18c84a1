"""A file for each command. They import late, so that `--help` is quick."""
