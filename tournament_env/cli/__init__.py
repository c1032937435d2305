"""The `tournament` command: a module for each subcommand."""
