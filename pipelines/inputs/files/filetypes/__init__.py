"""A reader for each type of file, which turns bytes into tables of cells. `opening.FILE_TYPES` lists them."""
