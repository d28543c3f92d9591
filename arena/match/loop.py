"""The one loop that plays every match."""

import numpy as np

from arena.arrays import Floats, Mask, signed, unsigned
from arena.compiled.binding import call_entry
from arena.compiled.callbacks import call_act, call_observe, check_signals
from arena.compiled.compact import compact, inlined_subroutine, subroutine
from arena.compiled.intrinsics import multiply_wide
from arena.game.checks import SUM_TOLERANCE
from arena.match.feedback import as_told, count, pay
from arena.match.heartbeat import ACT, ARENA, OBSERVE
from arena.match.pooling import count_visit, is_exceeded
from arena.match.seat import Step
from arena.match.state import MatchState, SeatState
from arena.match.streams import draw, draw_bits

# What `advance` returns. The heartbeat names the seat at fault.
PAUSED, AT_CHECKPOINT, ILLEGAL_ACTION, BAD_POLICY = 0, 1, 2, 3

NEGLIGIBLE = 1e-12  # a negative probability this small is an LP's rounding, and is set to zero


@compact
def advance(match: MatchState, until: int) -> int:
    """Play up to step `until`, a visit limit, a fault, or a checkpoint if asked to pause there."""
    first, second, game = match.first, match.second, match.dynamics
    position, heartbeat = match.position[0], match.heartbeat[0]
    one, two = signed(1), signed(2)  # numba would compile a helper again for each literal
    if first.episode[0].is_new or second.episode[0].is_new:
        for state in range(len(match.expected_gaps)):
            match.expected_gaps[state] = np.nan
    for seat in range(1, 3):
        side = first if seat == 1 else second
        state = begin_episode(side) if side.episode[0].is_new else -1
        if state >= 0:
            heartbeat.seat, position.fault_state = seat, state
            return BAD_POLICY
    n_actions, n_opponent_actions = unsigned(first.policy.shape[1]), unsigned(second.policy.shape[1])
    first_acts, second_acts = first.callbacks[0].act != 0, second.callbacks[0].act != 0
    first_learns, second_learns = learns(first), learns(second)
    first_listens = first_learns or first.callbacks[0].stand_in_kernel != 0
    second_listens = second_learns or second.callbacks[0].stand_in_kernel != 0
    first_is_limited, second_is_limited = first.episode[0].is_limited != 0, second.episode[0].is_limited != 0
    first_is_pooled = first.episode[0].is_pooled != 0
    second_is_pooled = second.episode[0].is_pooled != 0
    policies_change = first_acts or second_acts or first_learns or second_learns
    calls_out = policies_change or first_listens or second_listens
    must_plan = first.episode[0].is_exceeded != 0 or second.episode[0].is_exceeded != 0
    t, s, result, position.is_interrupted = match.steps[0], unsigned(position.state), PAUSED, 0
    total, error, gaps = position.rewards, position.rounding, position.gaps
    outcome, reward = unsigned(0), 0.0
    while True:
        checkpoint = match.checkpoints[position.checkpoints]
        stop = t + 1 if must_plan else min(until, checkpoint, t + (256 if calls_out else 65536))
        while t < stop:
            t += 1
            a = _choose(match, first, one, s, t, first_acts, first_learns)
            if a < 0:
                return ILLEGAL_ACTION if first_acts else BAD_POLICY
            b = _choose(match, second, two, s, t, second_acts, second_learns)
            if b < 0:
                return ILLEGAL_ACTION if second_acts else BAD_POLICY
            row = (s * n_actions + unsigned(a)) * n_opponent_actions + unsigned(b)
            mirrored = (s * n_opponent_actions + unsigned(b)) * n_actions + unsigned(a)

            begin = game.starts[row]
            whole, fraction = multiply_wide(draw_bits(match.key, t), unsigned(game.starts[row + unsigned(1)] - begin))
            slot = unsigned(begin) + whole
            other = unsigned(game.alias[slot])
            outcome = slot if fraction < game.keep[slot] else other
            following = unsigned(game.states[outcome])
            mean = game.rewards[row]
            reward = pay(match.payments, s, outcome, mean)

            match.taken[outcome] += 1
            row = count(match.first_restriction, row, s * n_actions + unsigned(a), outcome, reward)
            mirrored = count(match.second_restriction, mirrored, s * n_opponent_actions + unsigned(b), outcome, -reward)
            first.visits[row] += 1
            second.visits[mirrored] += 1
            if first_is_limited and first.visits[row] > first.limits[row]:
                first.episode[0].is_exceeded, must_plan, stop = 1, True, t
            if second_is_limited and second.visits[mirrored] > second.limits[mirrored]:
                second.episode[0].is_exceeded, must_plan, stop = 1, True, t
            if first_is_pooled and count_visit(first.pool, s, row):
                first.episode[0].is_exceeded, must_plan, stop = 1, True, t
            if second_is_pooled and count_visit(second.pool, s, mirrored):
                second.episode[0].is_exceeded, must_plan, stop = 1, True, t

            addend = reward - error  # Kahan's sum, as a billion roundings would show in the regret
            error, total = ((total + addend) - total) - addend, total + addend
            gap = match.expected_gaps[s]
            if policies_change or np.isnan(gap):
                gap = _expected_gap(match, s, a if first_acts else -1, b if second_acts else -1)
                match.expected_gaps[s] = gap
            gaps += gap

            if calls_out:
                match.steps[0] = heartbeat.step = t
                ours = Step(signed(s), a, b, mean, signed(following), game.done[outcome])
                theirs = Step(signed(s), b, a, 0.0 - mean, signed(following), game.done[outcome])
                ours = as_told(match.first_restriction, ours, reward)
                theirs = as_told(match.second_restriction, theirs, 0.0 - reward)
                if second_listens and match.second_observes_first:
                    _observe(match, second, two, theirs)
                if first_listens:
                    _observe(match, first, one, ours)
                if second_listens and not match.second_observes_first:
                    _observe(match, second, two, theirs)
                if position.is_interrupted:
                    must_plan, stop = True, t
            s = following

        heartbeat.seat, heartbeat.step = ARENA, t
        heartbeat.average_reward, heartbeat.regret = total / t, t * game.value - total
        match.steps[0], position.state, position.last_outcome, position.last_reward = t, s, outcome, reward
        position.rewards, position.rounding, position.gaps = total, error, gaps
        if t == checkpoint:
            k, curves = position.checkpoints, match.curves
            curves.average_reward[k], curves.regret[k] = heartbeat.average_reward, heartbeat.regret
            curves.denoised_regret[k], position.checkpoints = gaps + game.bias[s], k + 1
            if position.pauses_at_checkpoints or k + 1 == len(match.checkpoints):
                result = AT_CHECKPOINT
            for seat in range(1, 3):
                side, kept = first if seat == 1 else second, match.kept_tables[seat - 1]
                is_read = result == AT_CHECKPOINT or len(kept) > 0
                state = first_invalid_row(side.policy, side.legal) if is_read and learns(side) else -1
                if state >= 0:
                    heartbeat.seat, position.fault_state = seat, state
                    return BAD_POLICY
                if len(kept):
                    _keep(side.policy, side.callbacks[0].act != 0, kept[k])
        if must_plan or t == until or result != PAUSED:
            return result
        check_signals()


@inlined_subroutine
def learns(side: SeatState) -> bool:
    """Whether the agent runs code after every step."""
    return bool(side.callbacks[0].kernel != 0 or side.callbacks[0].observe != 0)


@subroutine
def begin_episode(side: SeatState) -> int:
    """Look at a new plan's visit limits and table. Returns the first state whose row is not valid, or −1."""
    episode = side.episode[0]
    exceeded = episode.is_pooled != 0 and is_exceeded(side.pool)
    for row in range(len(side.visits) if episode.is_limited else 0):
        exceeded |= side.visits[row] > side.limits[row]
    episode.is_new, episode.is_exceeded = 0, exceeded
    return first_invalid_row(side.policy, side.legal)


@subroutine
def _keep(policy: Floats, acts: bool, copy: Floats) -> None:
    for s in range(policy.shape[0]):
        for a in range(policy.shape[1]):
            copy[s, a] = np.nan if acts else policy[s, a]


@compact
def first_invalid_row(policy: Floats, legal: Mask) -> int:
    """The first state whose row is not a distribution over the legal actions, or −1."""
    for s in range(len(policy)):
        if not is_valid_row(policy, legal, unsigned(s)):
            return s
    return -1


@inlined_subroutine
def is_valid_row(policy: Floats, legal: Mask, s: int) -> bool:
    total, wrong = 0.0, False
    for a in range(policy.shape[1]):
        p = policy[s, unsigned(a)]
        total += p
        wrong |= (p < 0) | ((p > 0) & ~legal[s, unsigned(a)])
    if wrong:
        for a in range(policy.shape[1]):
            if policy[s, a] < 0 or not legal[s, a]:
                if abs(policy[s, a]) > NEGLIGIBLE:
                    return False
                policy[s, a] = 0.0
    return bool(abs(total - 1) <= SUM_TOLERANCE)


@inlined_subroutine
def _choose(match: MatchState, side: SeatState, seat: int, s: int, t: int, acts: bool, changes: bool) -> int:
    """A side's action, or −1 at a fault."""
    policy, n, position, heartbeat = side.policy, side.policy.shape[1], match.position[0], match.heartbeat[0]
    if acts:
        heartbeat.seat, heartbeat.call = seat, ACT
        action: int = call_act(side.callbacks[0].act, signed(s), match.objects.bad_answers)
        if 0 <= action < n and side.legal[s, action]:
            return action
        position.fault_state, position.fault_action = s, action
        return -1
    if changes and not is_valid_row(policy, side.legal, s):
        heartbeat.seat, position.fault_state = seat, s
        return -1
    u, below, action = draw(side.key, t), 0.0, 0
    for a in range(n - 1):
        below += policy[s, unsigned(a)]
        action += below <= u
    while policy[s, unsigned(action)] <= 0:  # the row's sum was rounded down, and u fell beyond it
        action -= 1
    return action


@inlined_subroutine
def _expected_gap(match: MatchState, s: int, action: int, opponent_action: int) -> float:
    """x'·gap(s)·y, where an action given, not −1, stands for a point mass."""
    x, y, gaps = match.first.policy, match.second.policy, match.dynamics.gaps
    n, m = x.shape[1], y.shape[1]
    total = 0.0
    for a in range(max(action, 0), n if action < 0 else action + 1):
        row = unsigned((signed(s) * n + a) * m)
        if opponent_action >= 0:
            against = gaps[row + unsigned(opponent_action)]
        else:
            against = 0.0
            for b in range(m):
                against += y[s, unsigned(b)] * gaps[row + unsigned(b)]
        total += against * (x[s, unsigned(a)] if action < 0 else 1.0)
    return total


@inlined_subroutine
def _observe(match: MatchState, side: SeatState, seat: int, step: Step) -> None:
    callbacks, heartbeat = side.callbacks[0], match.heartbeat[0]
    heartbeat.seat, heartbeat.call = seat, OBSERVE
    if callbacks.kernel:
        call_entry(callbacks.kernel, callbacks.memory, step)
    if callbacks.observe:
        call_observe(callbacks.observe, match.objects.new_tuple, match.objects.step_class, step)
    if callbacks.stand_in_kernel:
        call_entry(callbacks.stand_in_kernel, callbacks.stand_in_memory, step)
