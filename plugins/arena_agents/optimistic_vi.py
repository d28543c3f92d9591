"""Optimistic value iteration, for games in rounds."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Interval

import arena
from arena_agents import rounds


class Counts(NamedTuple):
    """Sparse rows that can grow. A full row moves to the end, where it gets twice the room."""

    first: arena.Ints
    size: arena.Ints
    states: Any  # unsigned, which is quicker to index with
    counts: arena.Floats
    end: arena.Ints  # one number


@arena.inlined
def count(c: Counts, row: int, state: int) -> None:
    first = c.first[row]
    size = c.size[row]
    for k in range(first, first + size):
        if c.states[k] == state:
            c.counts[k] += 1
            return
    if size & (size - 1) == 0:
        c.first[row] = c.end[0]
        c.end[0] = c.end[0] + max(2 * size, 1)
        for k in range(size):
            c.states[c.first[row] + k] = c.states[first + k]
            c.counts[c.first[row] + k] = c.counts[first + k]
    c.states[c.first[row] + size] = state
    c.counts[c.first[row] + size] = 1
    c.size[row] = size + 1


class Memory(NamedTuple):
    policy: arena.Floats
    legal: arena.Mask
    opponent_legal: arena.Mask
    minimax: arena.Floats
    scratch: arena.Scratch
    q: arena.Floats
    values: arena.Floats
    highest: arena.Floats  # by state: the most that the rest of a round can pay
    last: arena.Mask  # by state: the round surely ends after this step
    successors: Counts
    visits: arena.Floats  # the next five are by row
    moves: arena.Floats  # the visits that showed the next state
    rewards: arena.Floats  # r̂
    hope: arena.Floats  # r̂ + the bonus; infinite where n is 0
    weight: arena.Floats  # γ/moves
    steps: arena.Ints  # so far, and at the last plan
    scaling: tuple[float, float]
    returns: rounds.Return
    bonus: float  # c·H·√ι
    last_bonus: float  # the same where only a reward is left; 0 if rewards are known
    patience: float


@arena.unchecked
def learn(m: Memory, step: arena.Step) -> None:
    s = step.state
    (low, width) = m.scaling
    i = (s * m.q.shape[1] + step.action) * m.q.shape[2] + step.opponent_action
    m.steps[0] += 1
    m.visits[i] += 1
    m.rewards[i] += ((step.reward - low) / width - m.rewards[i]) / m.visits[i]
    if not step.done:
        count(m.successors, i, step.next_state)
        m.moves[i] += 1
        m.weight[i] = m.returns.discount / m.moves[i]
    if m.last[s]:
        m.hope[i] = m.rewards[i] + m.last_bonus / math.sqrt(m.visits[i])
    elif m.moves[i]:
        m.hope[i] = m.rewards[i] + m.bonus / math.sqrt(m.moves[i])
    if step.done and m.steps[0] - m.steps[1] >= m.patience * m.steps[1]:
        m.steps[1] = m.steps[0]
        sweep(m)


@arena.unchecked
def sweep(m: Memory) -> None:
    """Q = min(steps left, r̂ + bonus + γ·P̂·V), from the last state to the first, and so backward over the stages."""
    q = m.q
    c = m.successors
    (n_states, n_actions, n_opponent_actions) = m.q.shape
    for s in range(n_states - 1, -1, -1):
        if m.returns.ended[s]:
            continue
        i = arena.unsigned(s * n_actions * n_opponent_actions)
        changed = False
        for a in range(n_actions):
            for b in range(n_opponent_actions):
                total = 0.0
                for k in range(arena.unsigned(c.first[i]), arena.unsigned(c.first[i] + c.size[i])):
                    total += c.counts[k] * m.values[c.states[k]]
                entry = min(m.highest[s], m.hope[i] + m.weight[i] * total)
                changed |= entry != q[s, a, b]
                q[s, a, b] = entry
                i = i + arena.unsigned(1)
        if changed:
            m.values[s] = arena.solve_stage(q, s, m.legal, m.opponent_legal, m.policy, m.minimax, m.scratch)


def _most_entries(seat: arena.Seat) -> int:
    """The room that `Counts` can need, which is under four places for each transition that can be seen."""
    successors = seat.n_states if seat.stage is None else int(np.bincount(seat.stage).max())
    return 4 * min(seat.horizon, math.prod(seat.shape) * successors)


class OptimisticVi(arena.PolicyAgent):
    """Value iteration with a bonus on every entry, after each round. It needs a deadline or a discount.

    The online algorithm of Xie, Chen, Wang and Yang (2020), with one-hot features. With rewards scaled to [0, 1],
    rounds of H steps, n visits and ι = ln(S·A·T/δ), it plays the maximin policy of

        Q = min(steps left, r̂ + P̂·V + c·H·√(ι/n)),   V = val Q

    As in that paper, each stage is learnt apart. The formula has not been checked against its text. Gaussian noise
    of deviation σ adds 2σ to H in the bonus. Under a discount it makes one discounted sweep after each round.

    bonus      c. By default 0.25/√H, which is practical. A proof needs a c that does not shrink with H.
    delta      δ.
    patience   Each plan lasts at least this share of the steps so far. On large games 0.01 replans far less.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        bonus: Annotated[arena.NonNegative, arena.Search(0.002, 1, log=True)] | None = None,
        delta: Annotated[float, Interval(gt=0, lt=1)] = 0.05,
        patience: arena.Probability = 0.0,
    ) -> None:
        super().__init__(seat)
        n_rows = math.prod(seat.shape)
        room = _most_entries(seat)
        h = rounds.length(seat) or 1.0
        highest = rounds.highest_values(seat)
        scaling = rounds.scaling(seat)
        last = np.full(seat.n_states, h == 1) if seat.stage is None else seat.stage == h - 1
        iota = math.log(n_rows * seat.horizon / delta)
        width = (0.25 / math.sqrt(h) if bonus is None else bonus) * (h + 2 * rounds.noise(seat)) * math.sqrt(iota)
        hope = (
            np.where(last[:, None, None], seat.scaled_rewards, np.inf)
            if seat.knows_rewards
            else np.full(n_rows, np.inf)
        )
        self.memory = Memory(
            policy=self.policy,
            legal=seat.legal,
            opponent_legal=seat.opponent_legal,
            minimax=np.zeros(seat.opponent_legal.shape),
            scratch=arena.scratch(seat.n_actions, seat.n_opponent_actions),
            q=np.full(seat.shape, np.inf),
            values=highest.copy(),
            highest=highest,
            last=last,
            successors=Counts(
                np.zeros(n_rows, np.int64),
                np.zeros(n_rows, np.int64),
                np.zeros(room, np.uint32),
                np.zeros(room),
                np.zeros(1, np.int64),
            ),
            visits=np.zeros(n_rows),
            moves=np.zeros(n_rows),
            rewards=np.zeros(n_rows),
            hope=hope.flatten(),
            weight=np.zeros(n_rows),
            steps=np.zeros(2, np.int64),
            scaling=scaling,
            returns=rounds.round_return(seat),
            bonus=width,
            last_bonus=0.0 if seat.knows_rewards else width,
            patience=patience,
        )
        sweep(self.memory)
        self.learn_with(learn, self.memory)

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        rounds.check(seat, parameters)
        arena.check_memory(12 * _most_entries(seat), "its counts")
