"""The one descent on the posterior, and its error bars."""

from .appearance import Appearance
from .chord import Chord
from .crop import Crop
from .descent import Fit, fit
from .field import placed
from .gram import weighted_gram
from .posterior import Posterior
from .uncertainty import UNDETERMINED, pose_covariance

__all__ = [
    "UNDETERMINED",
    "Appearance",
    "Chord",
    "Crop",
    "Fit",
    "Posterior",
    "fit",
    "placed",
    "pose_covariance",
    "weighted_gram",
]
