"""The one descent on the posterior, and its error bars."""

from .appearance import blurred
from .descent import Fit, fit
from .field import placed
from .gram import weighted_gram
from .grid import Crop
from .prepared import Prepared
from .uncertainty import pose_covariance

__all__ = ["Crop", "Fit", "Prepared", "blurred", "fit", "placed", "pose_covariance", "weighted_gram"]
