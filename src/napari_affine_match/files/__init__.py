"""Reading and writing every file format. It knows arrays and plain values, and nothing of matching."""

from .documents import Location, decode_array, encode_array, read_document, write_atomically, write_document

__all__ = ["Location", "decode_array", "encode_array", "read_document", "write_atomically", "write_document"]
