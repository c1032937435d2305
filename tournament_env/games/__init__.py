"""The three games of the rulebook, each in a folder of its own."""
