"""Times the peers that need NumPy 1. `run.py` starts it in their own environment: old_peers.py PEER GAME.npz"""

import contextlib
import io
import json
import sys
import time

import numpy as np


def learn(name, rewards, transitions, steps=100_000):
    module = __import__(f"statisticalrl_learners.MDPs_discrete.{name}", fromlist=[name])
    learner = getattr(module, name)(*rewards.shape[:2], delta=0.05)
    cumulative = transitions[:, :, 0].cumsum(axis=2)
    draws = np.random.default_rng(0).random(steps)
    state = 0
    learner.reset(state)
    started = time.perf_counter()
    for u in draws:
        action = learner.play(state)
        following = min(int(cumulative[state, action].searchsorted(u)), len(rewards) - 1)
        learner.update(state, action, rewards[state, action, 0], following)
        state = following
    return {"seconds": time.perf_counter() - started}


def solve(rewards, transitions):
    import sgamesolver

    started = time.perf_counter()
    game = sgamesolver.SGame([np.stack([stage, -stage]) for stage in rewards], list(transitions), 0.95)
    homotopy = sgamesolver.homotopy.LogTracing(game)
    homotopy.solver_setup()
    homotopy.solve()
    return {"seconds": time.perf_counter() - started, "value": 0.05 * homotopy.equilibrium.values[0, 0]}


if __name__ == "__main__":
    peer = sys.argv[1]
    tables = dict(np.load(sys.argv[2]))
    with contextlib.redirect_stdout(io.StringIO()):
        result = solve(**tables) if peer == "sgamesolver" else learn(peer, **tables)
    print(json.dumps(result))
