"""The search for every member of the template's kind, which learns from the image that it searches."""

from .examples import Kind
from .findings import find_members
from .origins import Origins, find_origins
