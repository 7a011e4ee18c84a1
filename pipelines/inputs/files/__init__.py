"""Users' files, read into the canonical columns. `reader` takes each file through these, in order:

opening, filetypes/    from a path to tables of cells
layouts, bounds        from a table's header to which column is which
tidying                one value in each cell, and only the rows that are wanted
columns, bands, rows   from the cells, which `numbers` and `times` parse, to rows of the source tables
merging                from the rows of all the tables to one frame for each source
"""
