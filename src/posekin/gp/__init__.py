"""Mixtures of local Gaussian processes (Urtasun and Darrell, 2008)."""
