"""The search by structure, for a template in another stain or modality."""

from .searcher import StructureSearcher
