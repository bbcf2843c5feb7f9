"""The structure appearance: a template and an image that share their edges, and not their intensities."""

from .climbing import climb
from .colors import OwnColors
from .edges import DETAIL
from .fitter import Glance, StructureFitter
from .measures import edge_pictures, structure_covariance
from .sampling import as_poses, patches
from .template import TemplateStructure
