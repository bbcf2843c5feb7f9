"""Finding the posterior's minima: propose, screen, fit, then weigh the evidence."""
