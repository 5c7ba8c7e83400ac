"""Markov chains: Gibbs sampling, free or clamped, and tempering."""
