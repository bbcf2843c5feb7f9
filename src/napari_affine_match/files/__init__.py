"""Reading and writing every file format. It knows arrays and plain values, and nothing of matching."""

from .documents import document_kind, read_document, write_document
from .image_file import MICROMETER, ImageFile, converted
from .info import RGB, ImageInfo, clean_name
from .ome_tiff import write_ome_tiff
from .outlines import Outline, write_geojson, write_roi_set
from .reading import LARGEST_READ, PICTURES, SUFFIXES, absolute, is_path, list_images, open_image
from .saving import Location, check_suffix, check_writable, replacing
from .schema import checked, number, parts_of, plain, record
from .tables import write_csv

__all__ = [
    "LARGEST_READ",
    "MICROMETER",
    "PICTURES",
    "RGB",
    "SUFFIXES",
    "ImageFile",
    "ImageInfo",
    "Location",
    "Outline",
    "absolute",
    "check_suffix",
    "check_writable",
    "checked",
    "clean_name",
    "converted",
    "document_kind",
    "is_path",
    "list_images",
    "number",
    "open_image",
    "parts_of",
    "plain",
    "read_document",
    "record",
    "replacing",
    "write_csv",
    "write_document",
    "write_geojson",
    "write_ome_tiff",
    "write_roi_set",
]
