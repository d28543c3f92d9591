"""The one loop that plays every match."""

import numpy as np

from arena.arrays import Floats, signed, unsigned
from arena.compiled.binding import call_entry
from arena.compiled.callbacks import check_signals
from arena.compiled.compact import compact, inlined_subroutine, subroutine
from arena.compiled.intrinsics import multiply_wide
from arena.match.feedback import as_told, count, pay
from arena.match.heartbeat import ACT, ARENA, OBSERVE, STAND_IN
from arena.match.meter import enter
from arena.match.seat import Step
from arena.match.side import ask, begin_episode, ends_episode, first_invalid_row, is_limited, is_valid_row, learns, tell
from arena.match.state import BAD_MIX, ILLEGAL, MIXED, MatchState, SeatState
from arena.match.streams import draw, draw_bits

# What `advance` returns. The heartbeat names the seat at fault.
PAUSED = 0
AT_CHECKPOINT = 1
ILLEGAL_ACTION = 2
BAD_POLICY = 3


@compact
def advance(match: MatchState, until: int) -> int:
    """Play up to step `until`, a visit limit, a fault, or a checkpoint if asked to pause there."""
    first = match.first
    second = match.second
    game = match.dynamics
    position = match.position[0]
    heartbeat = match.heartbeat[0]
    one = signed(1)  # numba would compile a helper again for each literal
    two = signed(2)
    if first.episode[0].is_new or second.episode[0].is_new:
        for state in range(len(match.expected_gaps)):
            match.expected_gaps[state] = np.nan
    for seat in range(1, 3):
        side = first if seat == 1 else second
        state = begin_episode(side) if side.episode[0].is_new else -1
        if state >= 0:
            heartbeat.seat = seat
            position.fault_state = state
            return BAD_POLICY
    n_actions = unsigned(first.policy.shape[1])
    n_opponent_actions = unsigned(second.policy.shape[1])
    first_acts = first.callbacks[0].act != 0
    second_acts = second.callbacks[0].act != 0
    first_learns = learns(first)
    second_learns = learns(second)
    first_listens = first_learns or first.callbacks[0].stand_in_kernel != 0
    second_listens = second_learns or second.callbacks[0].stand_in_kernel != 0
    first_is_limited = is_limited(first)
    second_is_limited = is_limited(second)
    policies_change = first_acts or second_acts or first_learns or second_learns
    calls_out = policies_change or first_listens or second_listens or position.ledger_kernel != 0
    must_plan = first.episode[0].is_exceeded != 0 or second.episode[0].is_exceeded != 0
    t = match.steps[0]
    s = unsigned(position.state)
    result = PAUSED
    position.is_interrupted = 0
    total = position.rewards
    error = position.rounding
    gaps = position.gaps
    outcome = unsigned(0)
    reward = 0.0
    while True:
        checkpoint = match.checkpoints[position.checkpoints]
        stop = t + 1 if must_plan else min(until, checkpoint, t + (256 if calls_out else 65536))
        while t < stop:
            t += 1
            a = _choose(match, first, one, s, t, first_acts, first_learns)
            if a < 0:
                return ILLEGAL_ACTION if a == ILLEGAL else BAD_POLICY
            b = _choose(match, second, two, s, t, second_acts, second_learns)
            if b < 0:
                return ILLEGAL_ACTION if b == ILLEGAL else BAD_POLICY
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
            if first_is_limited and ends_episode(first, s, row):
                must_plan = True
                stop = t
            if second_is_limited and ends_episode(second, s, mirrored):
                must_plan = True
                stop = t

            addend = reward - error  # Kahan's sum, as a billion roundings would show in the regret
            error = ((total + addend) - total) - addend
            total = total + addend
            gap = match.expected_gaps[s]
            if policies_change or np.isnan(gap):
                action = first.answer[0].action if first_acts else MIXED
                opponent_action = second.answer[0].action if second_acts else MIXED
                gap = _expected_gap(match, s, action, opponent_action)
                match.expected_gaps[s] = gap
            gaps += gap

            if calls_out:
                match.steps[0] = heartbeat.step = t
                ours = Step(signed(s), a, b, mean, signed(following), game.done[outcome])
                theirs = Step(signed(s), b, a, 0.0 - mean, signed(following), game.done[outcome])
                ours = as_told(match.first_restriction, ours, reward)
                theirs = as_told(match.second_restriction, theirs, 0.0 - reward)
                if position.ledger_kernel:
                    call_entry(position.ledger_kernel, position.ledger_memory, ours)
                if second_listens and match.second_observes_first:
                    _observe(match, second, two, theirs)
                if first_listens:
                    _observe(match, first, one, ours)
                if second_listens and not match.second_observes_first:
                    _observe(match, second, two, theirs)
                if position.is_interrupted:
                    must_plan = True
                    stop = t
            s = following

        enter(heartbeat, signed(ARENA), signed(ACT))
        heartbeat.step = t
        heartbeat.average_reward = total / t
        heartbeat.regret = t * game.value - total
        match.steps[0] = t
        position.state = s
        position.last_outcome = outcome
        position.last_reward = reward
        position.rewards = total
        position.rounding = error
        position.gaps = gaps
        if t == checkpoint:
            k = position.checkpoints
            curves = match.curves
            curves.average_reward[k] = heartbeat.average_reward
            curves.regret[k] = heartbeat.regret
            curves.denoised_regret[k] = gaps + game.bias[s]
            position.checkpoints = k + 1
            if position.pauses_at_checkpoints or k + 1 == len(match.checkpoints):
                result = AT_CHECKPOINT
            for seat in range(1, 3):
                side = first if seat == 1 else second
                kept = match.kept_tables[seat - 1]
                is_read = result == AT_CHECKPOINT or len(kept) > 0
                state = first_invalid_row(side.policy, side.legal) if is_read and learns(side) else -1
                if state >= 0:
                    heartbeat.seat = seat
                    position.fault_state = state
                    return BAD_POLICY
                if len(kept):
                    _keep(side.policy, side.callbacks[0].act != 0, kept[k])
        if must_plan or t == until or result != PAUSED:
            return result
        check_signals()


@subroutine
def _keep(policy: Floats, acts: bool, copy: Floats) -> None:
    for s in range(policy.shape[0]):
        for a in range(policy.shape[1]):
            copy[s, a] = np.nan if acts else policy[s, a]


@inlined_subroutine
def _choose(match: MatchState, side: SeatState, seat: int, s: int, t: int, acts: bool, changes: bool) -> int:
    """A side's action, or ILLEGAL or BAD_MIX."""
    policy = side.policy
    n = policy.shape[1]
    action: int = MIXED
    if acts:
        if side.answer[0].step != t:
            _ask(match, side, seat, signed(s), t)
        action = signed(side.answer[0].action)
        if action >= 0:
            return action
    elif changes and not is_valid_row(policy, side.legal, s):
        action = BAD_MIX
    if action != MIXED:
        match.heartbeat[0].seat = seat
        match.position[0].fault_state = s
        return action
    u = draw(side.key, t)
    below = 0.0
    action = 0
    for a in range(n - 1):
        below += policy[s, unsigned(a)]
        action += below <= u
    while policy[s, unsigned(action)] <= 0:  # the row's sum was rounded down, and u fell beyond it
        action -= 1
    return action


@inlined_subroutine
def _expected_gap(match: MatchState, s: int, action: int, opponent_action: int) -> float:
    """x'·gap(s)·y, where an action, unlike MIXED, stands for a point mass."""
    x = match.first.policy
    y = match.second.policy
    gaps = match.dynamics.gaps
    n = x.shape[1]
    m = y.shape[1]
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
def _ask(match: MatchState, side: SeatState, seat: int, s: int, t: int) -> None:
    enter(match.heartbeat[0], seat, signed(ACT))
    ask(side, match.objects, s, t, True)


@inlined_subroutine
def _observe(match: MatchState, side: SeatState, seat: int, step: Step) -> None:
    callbacks = side.callbacks[0]
    heartbeat = match.heartbeat[0]
    if callbacks.stand_in_kernel:  # first, so that the real agent is the last to write any file
        enter(heartbeat, seat, signed(STAND_IN + OBSERVE))
        call_entry(callbacks.stand_in_kernel, callbacks.stand_in_memory, step)
    enter(heartbeat, seat, signed(OBSERVE))
    tell(side, match.objects, step, True)
    enter(heartbeat, signed(ARENA), signed(OBSERVE))
    # An Agent's coming mix is its policy. It is asked now, so that a side which sees that can answer it.
    if callbacks.shows_mix and callbacks.act and side.answer[0].action == MIXED:
        t = match.steps[0]
        if t < min(side.episode[0].ends, match.checkpoints[-1]) and not side.episode[0].is_exceeded:
            _ask(match, side, seat, step.next_state, t + 1)
