import os

from hypothesis import settings

os.environ["NAPARI_CONFIG"] = ""  # napari's fixtures reset its settings: keep them off the user's file

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
