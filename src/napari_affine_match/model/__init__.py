"""The paper's model: poses, deformations, priors and the loss. Nothing here searches."""
