"""The one descent on the posterior, and its error bars."""

from .appearance import Appearance
from .chord import Chord
from .crop import Crop
from .descent import Fit, fit
from .field import placed
from .gram import BLOCK, eliminate, regress, weighted_gram
from .posterior import Posterior
from .uncertainty import UNDETERMINED, pose_covariance
