"""The baselines. Each file imports torch alone, so that it can be copied and changed."""
