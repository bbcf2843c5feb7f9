"""The widgets' ways to and from files: pixel sizes, saved results, exports, and recipes on a folder."""

from .folder_panel import FolderPanel, show_folder
from .pixel_sizes import PixelSizes
from .saving import ask_for_aligned, ask_for_matches

__all__ = ["FolderPanel", "PixelSizes", "ask_for_aligned", "ask_for_matches", "show_folder"]
