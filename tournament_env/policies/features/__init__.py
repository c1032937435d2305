"""What a network is given: an observation, restated by face and relative to the seats.

Each game has a module here with `describe(row, mask, setup, out)`. Stored weights depend on every
column, so a change of meaning needs a new `trained.FORMAT`.
"""
