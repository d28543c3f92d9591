"""Solves one model after another with the same rewards, each from the last solution."""

from typing import Any, Protocol

import numpy as np

from arena.arrays import Floats, Mask, Rows, joint_legal
from arena.compiled.binding import Bound
from arena.solver.bellman import INDUCT_RESPOND, INDUCT_SOLVE, LOOK_AHEAD, RESPOND, SOLVE, Tables, Workspace, iterate
from arena.solver.chain import LONG_BICGSTAB, eliminate, empty_chain, fill_chain
from arena.solver.matrix import scratch

GAIN_RATE = 1e-100  # stopping this rarely, rate x total reward is the long-run reward to the last digit
BIAS_RATE = 1e-12
IMPROVEMENTS = 200
RESPONSE_SWEEPS = 100
QUEUE_SIZE = 2**16  # probabilities, in the policies that one compiled call responds to


class Payoffs(Protocol):
    """The known part of a game: a `Seat` or a `Game`."""

    @property
    def rewards(self) -> Floats: ...
    @property
    def reward_range(self) -> tuple[float, float]: ...
    @property
    def legal(self) -> Mask: ...
    @property
    def opponent_legal(self) -> Mask: ...


def scaled_rewards(payoffs: Payoffs) -> Floats:
    """The rewards mapped onto [0, 1], with 0 for illegal actions."""
    low, high = payoffs.reward_range
    playable = joint_legal(payoffs.legal, payoffs.opponent_legal)
    return np.where(playable, payoffs.rewards - low, 0.0) / (high - low or 1.0)


def empty_tables(payoffs: Payoffs) -> Tables:
    """Tables for a game's scaled rewards, with a bias of zero. Rewards that a seat is not told are 0."""
    (n_states, n_actions) = payoffs.legal.shape
    n_opponent_actions = payoffs.opponent_legal.shape[1]
    shape = (n_states, n_actions, n_opponent_actions)
    return Tables(
        rewards=scaled_rewards(payoffs) if _knows_rewards(payoffs) else np.zeros(shape),
        legal=np.array(payoffs.legal, order="C"),
        opponent_legal=np.array(payoffs.opponent_legal, order="C"),
        bias=np.zeros(n_states),
        q=np.zeros(shape),
        gains=np.zeros(n_states),
        policy=np.zeros((n_states, n_actions)),
        opponent_policy=np.zeros((n_states, n_opponent_actions)),
        stage=scratch(n_actions, n_opponent_actions),
    )


def _knows_rewards(payoffs: Payoffs) -> bool:
    return getattr(payoffs, "knows_rewards", True)


class Planner:
    """A solver for learners that plan in one estimate of the transitions after another.

    It works on rewards scaled to [0, 1], in `tables`, whose arrays are overwritten in place by each solve.
    `legal` narrows the planner's own actions, and may be changed in place between solves.
    For a seat that is not told the rewards, give `solve` or `respond` an estimate of the scaled `rewards`.
    """

    def __init__(self, payoffs: Payoffs, *, legal: Mask | None = None) -> None:
        self.tables = empty_tables(payoffs)
        if legal is not None:
            self.tables = self.tables._replace(legal=np.require(legal, np.bool_, ["C", "W"]))
        self.policy = self.tables.policy
        self.opponent_policy = self.tables.opponent_policy
        self.lower = 0.0
        self.upper = 1.0
        self.stalled = False  # the last solve found that the value depends on the state
        self._room = -1
        self._warm = True
        self._lacks_rewards = None if _knows_rewards(payoffs) else payoffs
        self._clock: tuple[int, Floats, Floats] | None = None  # the deadline, the start, and each state's steps left
        clocked: Any = payoffs
        if deadline := getattr(payoffs, "deadline", None):
            self._clock = deadline, clocked.start, np.asarray(deadline - clocked.stage, np.float64)

    @property
    def width(self) -> float:
        """Of the last solve's bracket."""
        return self.upper - self.lower

    def solve(
        self,
        rows: Rows,
        *,
        tolerance: float = 1e-9,
        sweeps: int = 300,
        aim: float | None = None,
        rewards: Floats | None = None,
        staged: bool = False,
    ) -> bool:
        """Put maximin policies of the game with these transitions in `policy` and `opponent_policy`.

        Returns whether the bracket `lower`, `upper` on the value closed to within `tolerance`.
        While progress is quick, it goes on to `aim`. With a deadline, `staged` says that the rows lead from each stage
        to the next, as those of a `Posterior` do. Backward induction is then exact, and is not checked.
        """
        if staged and self._clock:
            self._take(rows, rewards)
            self.lower = self.upper = self._induct(rows, INDUCT_SOLVE)
            return True
        return self._iterate(rows, rewards, float(aim or tolerance), float(tolerance), sweeps, SOLVE)

    def respond(
        self,
        rows: Rows,
        opponent_policy: Floats,
        *,
        tolerance: float = 1e-9,
        enough: float | None = None,
        rewards: Floats | None = None,
    ) -> bool:
        """Put a pure best response in `policy`, and its long-run reward from each state in `tables.gains`.

        Returns whether it is proved best: to `tolerance`, or if progress slows to `enough`, by default 100 times that.
        """
        self.opponent_policy[:] = opponent_policy
        if self._iterate(rows, rewards, float(tolerance), float(enough or 100 * tolerance), RESPONSE_SWEEPS, RESPOND):
            return True
        proved = self._respond_exactly(rows)
        self.tables.bias[:] += 1e6 * self.tables.gains  # so that `look_ahead` puts the long run first
        return proved

    def respond_to_each(self, rows: Rows, opponent_policies: Floats, *, tolerance: float) -> Floats:
        """The long-run reward of a best response to each of the first few policies, from one compiled call.

        It may stop after any number of them, even none. The next one is then for `respond`. Call `start_from` first,
        unless the last call was this one, with the same rows: it keeps its work on the states that have not changed.
        """
        self._prepare(rows)
        queue = self._space.queue
        brackets = self._space.brackets
        count = 0 if self._clock else min(len(opponent_policies), len(queue))
        if not count:
            return np.empty(0)
        queue[:count] = opponent_policies[:count]
        brackets[:] = (0.0, np.inf)
        self._iterate(rows, None, tolerance, tolerance, RESPONSE_SWEEPS, RESPOND, count)
        lower, upper = brackets.T
        return np.asarray(0.5 * (lower + upper)[upper - lower <= tolerance])

    def start_from(self, bias: Floats | float) -> None:
        """Set the next solve's first guess, in scaled rewards."""
        self.tables.bias[:] = bias
        self._warm = True
        if self._room >= 0:
            self._space.chain.current[:] = False
            self._space.rise[0] = 0.0

    def look_ahead(self, rows: Rows) -> Floats:
        """`tables.q` for every joint action, under the present bias. `respond` does not fill it."""
        self._prepare(rows)
        self._run((*rows, 0.0, 0.0, 1, LOOK_AHEAD, 0))
        return self.tables.q

    def __getstate__(self) -> dict[str, Any]:
        """Without the working space, which the next solve makes again."""
        return {name: part for name, part in vars(self).items() if name not in ("_space", "_run")} | {"_room": -1}

    def _prepare(self, rows: Rows) -> None:
        if len(rows.starts) != self.tables.q.size + 1:
            raise ValueError(f"the transitions have {len(rows.starts) - 1} rows, not {self.tables.q.size}")
        if len(rows.weights) > self._room:
            self._room = 2 * len(rows.weights)
            n_states = len(self.policy)
            queued = min(QUEUE_SIZE // self.opponent_policy.size + 1, 128)
            self._space = Workspace(
                self.tables,
                empty_chain(n_states, self._room),
                vectors=np.empty((4, n_states)),
                replies=np.empty((n_states, 2)),
                rise=np.zeros(1),
                queue=np.empty((queued, *self.opponent_policy.shape)),
                brackets=np.empty((queued + 1, 2)),
            )
            self._run = Bound(iterate, self._space).call

    def _iterate(
        self, rows: Rows, rewards: Floats | None, aim: float, enough: float, sweeps: int, task: int, queued: int = 0
    ) -> bool:
        self._take(rows, rewards)
        if self._clock:
            # The next sweep certifies this, or else, if the rows do not keep to the stages, takes it as a first guess.
            self._induct(rows, INDUCT_SOLVE if task == SOLVE else INDUCT_RESPOND)
        elif not self._warm:  # the last bias may have diverged
            self.start_from(0.0)
        self.lower, self.upper, self.stalled = self._run((*rows, aim, enough, sweeps, task, queued))
        self._warm = bool(self.upper - self.lower <= enough)
        return self._warm

    def _take(self, rows: Rows, rewards: Floats | None) -> None:
        self._prepare(rows)
        if rewards is None and self._lacks_rewards is not None:
            rewards = scaled_rewards(self._lacks_rewards)  # which says that they are hidden
        if rewards is not None:
            self.tables.rewards[:] = rewards
            self._lacks_rewards = None

    def _induct(self, rows: Rows, task: int) -> float:
        """Find each state's worth to the end of the round, and from it the bias. Returns the reward per step."""
        assert self._clock is not None
        deadline, start, steps_left = self._clock
        bias = self.tables.bias
        bias.fill(0.0)
        self._run((*rows, 0.0, 0.0, 1, task, 0))
        gain = float(start @ bias / deadline)
        bias -= steps_left * gain
        bias -= bias[0]
        return gain

    def _respond_exactly(self, rows: Rows) -> bool:
        """Howard's policy iteration, for a best response whose long-run reward depends on the starting state.

        Improves the pure `policy` against `opponent_policy`, and fills `gains`. False if the chain is too dense.
        """
        tables = self.tables
        chain = self._space.chain
        policy = tables.policy
        gains = tables.gains
        bias = tables.bias
        states = np.arange(len(policy))
        (n_states, n_actions, n_replies) = tables.q.shape
        owners = rows.owners()
        end = rows.starts[-1]
        sources = owners // (n_actions * n_replies)
        targets = rows.states[:end]
        weights = rows.weights[:end] * tables.opponent_policy[sources, owners % n_replies]

        def change(values: Floats) -> Floats:
            """[s, a]: the expected change of these values."""
            table = np.bincount(owners // n_replies, weights * (values[targets] - values[sources]), policy.size)
            return np.where(tables.legal, table.reshape(n_states, n_actions), -np.inf)

        rewards = np.einsum("sab,sb->sa", tables.rewards, tables.opponent_policy)
        actions = policy.argmax(axis=1)
        for _ in range(IMPROVEMENTS):
            policy[:] = 0.0
            policy[states, actions] = 1.0
            fill_chain(chain, rows, policy, tables.opponent_policy, True, True)
            paid = rewards[states, actions]
            if chain.preferred_method[0] == LONG_BICGSTAB or not eliminate(chain, GAIN_RATE, GAIN_RATE * paid, gains):
                return False
            eliminate(chain, BIAS_RATE, paid - gains, bias)

            drift = change(gains)
            keeps_gain = drift >= drift.max(axis=1, keepdims=True) - 1e-13
            if keeps_gain[states, actions].all():
                score = np.where(keeps_gain, rewards + change(bias), -np.inf)
                better = score.max(axis=1) > score[states, actions] + 1e-11 + 1e-14 * np.abs(bias)
            else:
                score = drift
                better = ~keeps_gain[states, actions]
            if not better.any():
                return True
            actions = np.where(better, score.argmax(axis=1), actions)
        return False
