"""Types of file: each turns bytes into tables of cells. To add one, write a module and list it here."""

from pipelines.inputs.files.filetypes import delimited, json_records, parquet, xlsx

# The first also takes any file that no other claims.
FILE_TYPES = (delimited.FILE_TYPE, parquet.FILE_TYPE, json_records.FILE_TYPE, xlsx.FILE_TYPE)
