"""Reading and writing every file format. It knows arrays and plain values, and nothing of matching."""

from .documents import document_kind, read_document, write_document
from .exports import Outline, write_csv, write_geojson, write_roi_set
from .image_file import MICROMETER, ImageFile, converted
from .info import RGB, ImageInfo, clean_name
from .ome_tiff import Tile, write_ome_tiff
from .reading import LARGEST_READ, PICTURES, SUFFIXES, absolute, is_path, list_images, open_image
from .saving import Location, check_suffix, check_writable, replacing
from .schema import checked, number, parts_of, plain, record
