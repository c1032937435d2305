"""Training with PPO. This needs the `train` extra."""
