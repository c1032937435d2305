"""Running matches in chunks, on cores or a cluster, so that they can be resumed."""
