"""A hash of some games, to compare between processes. As a script, it prints what it found."""

import hashlib
import json
import multiprocessing
import sys

import tournament_env as te
from tournament_env.engine import threads


def digest(task):
    memory = ["decay:9", "slots:3", "last:4,notice=0.5", "recent"]
    batch = te.Batch(task, 16, threads=2, memory=memory, max_steps=300)
    found = hashlib.sha256(batch.reset().observation)
    for _ in range(1000):
        found.update(b"".join(array.tobytes() for array in batch.step(batch.random_actions())))
    return found.hexdigest()


if __name__ == "__main__":
    threads.MIN_SHARE, threads.usable_cores = 1, lambda: 2
    digests = [digest(sys.argv[1])]
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as child:
            digests += [child.apply_async(digest, sys.argv[1:]).get(120), digest(sys.argv[1])]
    print(json.dumps({"package": te.__file__, "digests": digests}))
