"""Language models as players: prompts, replies, calls and transcripts."""
