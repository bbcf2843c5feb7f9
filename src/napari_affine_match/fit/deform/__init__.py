"""Adding a wave or an elastic field to a fit, where the evidence supports one."""

from .choice import deform
