"""One instance's part in a step, in compiled code. The loop does it for an agent, and `stand_in.py` for a stand-in."""

from arena.arrays import Floats, Mask, unsigned
from arena.compiled.binding import call_entry, try_entry
from arena.compiled.callbacks import call_act, call_observe
from arena.compiled.compact import compact, inlined_subroutine, subroutine
from arena.game.checks import SUM_TOLERANCE
from arena.match.pooling import count_visit, is_exceeded
from arena.match.seat import Step
from arena.match.state import BAD_MIX, ILLEGAL, MIXED, PythonObjects, SeatState

NEGLIGIBLE = 1e-12  # a negative probability this small is an LP's rounding, and is set to zero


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
    episode.is_new = 0
    episode.is_exceeded = exceeded
    return first_invalid_row(side.policy, side.legal)


@inlined_subroutine
def is_limited(side: SeatState) -> bool:
    """Whether its episode has visit limits of either kind."""
    return bool(side.episode[0].is_limited != 0 or side.episode[0].is_pooled != 0)


@inlined_subroutine
def ends_episode(side: SeatState, s: int, row: int) -> bool:
    """Hold a new visit to a row of state s against the limits, once. Returns whether it exceeds one."""
    episode = side.episode[0]
    exceeded = episode.is_limited != 0 and side.visits[row] > side.limits[row]
    if episode.is_pooled:
        exceeded |= count_visit(side.pool, s, row)
    if exceeded:
        episode.is_exceeded = 1
    return bool(exceeded)


@inlined_subroutine
def ask(side: SeatState, objects: PythonObjects, s: int, t: int, raises: bool) -> int:
    """Call `act` for step t, and keep its answer: a legal action, MIXED with the row written, or a fault.

    Unless it `raises`, an exception counts as an answer that is not an action.
    """
    answer = side.answer[0]
    answer.step = t
    action: int = call_act(side.callbacks[0].act, s, objects.other_answers, 0 if raises else objects.other_answers)
    answer.given = action
    if action < 0:
        action = MIXED if call_act(side.callbacks[0].take_answer, s, objects.other_answers, 0) else ILLEGAL
        if action == MIXED and not is_valid_row(side.policy, side.legal, unsigned(s)):
            action = BAD_MIX
    elif action >= side.legal.shape[1] or not side.legal[unsigned(s), unsigned(action)]:
        action = ILLEGAL
    answer.action = action
    return action


@inlined_subroutine
def tell(side: SeatState, objects: PythonObjects, step: Step, raises: bool) -> bool:
    """Run the kernel and then `observe`. Unless it `raises`, an exception makes this return False."""
    callbacks = side.callbacks[0]
    if callbacks.kernel:
        if raises:
            call_entry(callbacks.kernel, callbacks.memory, step)
        elif not try_entry(callbacks.kernel, callbacks.memory, step):
            return False
    errors = 0 if raises else objects.other_answers
    if callbacks.observe and not call_observe(callbacks.observe, objects.new_tuple, objects.step_class, step, errors):
        call_act(callbacks.take_answer, step.state, objects.other_answers, 0)
        return False
    return True


@compact
def first_invalid_row(policy: Floats, legal: Mask) -> int:
    """The first state whose row is not a distribution over the legal actions, or −1."""
    for s in range(len(policy)):
        if not is_valid_row(policy, legal, unsigned(s)):
            return s
    return -1


@inlined_subroutine
def is_valid_row(policy: Floats, legal: Mask, s: int) -> bool:
    total = 0.0
    wrong = False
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
