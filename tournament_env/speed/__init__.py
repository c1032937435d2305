"""Measuring how fast the envs run. A step is one decision, its observation, mask and a move."""
