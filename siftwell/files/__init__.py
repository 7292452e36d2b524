"""Review files in and result files out, as streams of Arrow tables."""

from siftwell.files.columns.names import Column, id_column, text_column
from siftwell.files.options import ReadOptions
from siftwell.files.reading import kept_names, place_of, read_columns, read_reviews, review_columns
from siftwell.files.writing import (
    OUTPUT_FORMATS,
    check_folder,
    check_output,
    whole_file,
    write_results,
    write_stream,
)

__all__ = [
    "OUTPUT_FORMATS",
    "Column",
    "ReadOptions",
    "check_folder",
    "check_output",
    "id_column",
    "kept_names",
    "place_of",
    "read_columns",
    "read_reviews",
    "review_columns",
    "text_column",
    "whole_file",
    "write_results",
    "write_stream",
]
