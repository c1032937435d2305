"""What a seat is shown. For each game, the public fields, their writer and their reader."""
