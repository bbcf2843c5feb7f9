"""Reading and writing every file format. It knows arrays and plain values, and nothing of matching."""

from .documents import read_document, write_document
from .info import ImageInfo
from .saving import Location, check_suffix
from .schema import checked, number, parts_of, plain, record
from .tables import write_csv

__all__ = [
    "ImageInfo",
    "Location",
    "check_suffix",
    "checked",
    "number",
    "parts_of",
    "plain",
    "read_document",
    "record",
    "write_csv",
    "write_document",
]
