"""What a game is made from."""
