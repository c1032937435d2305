"""Which memory best explains a player's flips. docs/data.md describes the model."""
