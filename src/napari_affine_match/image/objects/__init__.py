"""The one object in a boxed picture: its rough outline, and its pixels."""

from .foreground import silhouette
from .outline import Outline, boxed_outline, find_outline
