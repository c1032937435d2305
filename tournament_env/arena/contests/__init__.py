"""What is played: a match, and each question that matches answer."""
