"""The paper's model: poses, deformations, priors and the loss. Nothing here searches."""

from .candidates import CANDIDATE, MOVES, SAME_POSE, apart, best_first, distinct, joined, place_all
from .compiling import kernel
from .elastic import Elastic
from .geometry import Geometry
from .landmarks import hand_covariance, landmark_pose
from .losses import data_term, huber_weight, smooth_huber
from .motion import MODELS, Motion, principal_scales, stretch_matrix
from .options import APPEARANCES, DEFORMATIONS, MAX_MATCHES, MAX_SCALE_RATIO, MAX_STRETCH, METHODS, Options
from .pose import PARAMETERS, Pose, rotation_matrix, wrap_angle
from .priors import Penalty, Prior, affine_penalty, gumbel_mixture, wald
from .template import Template
from .types import Array, Pair, Progress, Tick, float_type
from .variation import summarize
from .wave import Wave
