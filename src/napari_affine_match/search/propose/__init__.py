"""The first stage of the search: rough poses wherever the image resembles the template."""

from .bank import Look
from .peaks import Proposals, Proposer
