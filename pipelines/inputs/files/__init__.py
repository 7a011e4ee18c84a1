"""Users' files, read into the canonical columns. `reader` takes each file through these, in order:

opening, filetypes/   from a path to tables of cells
layouts/              from a table's header to which column is which
rows/                 from its columns, which cells/ parses, to rows of the source tables
merging               from the rows of all the tables to one frame for each source
summary               what the user is told about it all
"""
