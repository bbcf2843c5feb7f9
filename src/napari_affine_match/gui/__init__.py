"""The napari plugin: the only code that imports napari, magicgui or Qt."""
