"""Thin adapters: PettingZoo AEC, Gymnasium, Gymnasium vector and SB3 VecEnv."""
