"""How large a job may be, and how exact a value must be. Each check runs before the memory is allocated."""

from arena.errors import InputError

MAX_JOINT_ACTIONS = 20_000_000  # states x actions x opponent actions
MAX_TRANSITIONS = 50_000_000  # non-zero probabilities
MAX_ACTIONS = 1_000
MAX_RULE_STATES = 2_000_000  # each is a Python object while the rules are explored
MAX_SAMPLED_STATES = 200_000
MAX_SAMPLES = 10**9  # calls of a simulator, over all states and joint actions
MAX_STOPPING_DEADLINE = 100_000  # that a game without a clock is given
MAX_TABLE_BYTES = 4 * 2**30  # one agent's tables, or one dense table
MAX_HORIZON = 10**12
MAX_CHECKPOINTS = 10_000
MAX_PLAYERS = 500  # agents and opponents, after sweeps
MAX_GAMES = 1_000
MAX_MATCHES = 2_000_000

CERTIFIED = 1e-9  # the widest bracket on a game's value that counts, as a share of the reward range


def check_game_size(states: int, actions: int, opponent_actions: int, transitions: int = 0) -> None:
    """Refuse a game past the limits. `transitions` counts its non-zero probabilities."""
    joint = states * actions * opponent_actions
    if max(actions, opponent_actions) > MAX_ACTIONS:
        raise InputError(f"{actions:,}x{opponent_actions:,} actions are too many; the limit is {MAX_ACTIONS:,} a side")
    if joint > MAX_JOINT_ACTIONS or transitions > MAX_TRANSITIONS:
        size = f"{joint:,} joint actions" + (f" and {transitions:,} transitions" if transitions else "")
        raise InputError(
            f"a game of {states:,} states with {actions}x{opponent_actions} actions has {size}, "
            f"about {_gigabytes(90 * joint + 60 * transitions)} to play; the limits are {MAX_JOINT_ACTIONS:,} "
            f"joint actions and {MAX_TRANSITIONS:,} transitions. Make it smaller or sparser"
        )


def check_memory(n_bytes: float, what: str) -> None:
    """Refuse tables that cannot fit. `what` names them, as in "its posterior samples"."""
    if n_bytes > MAX_TABLE_BYTES:
        raise InputError(f"{what} would take {_gigabytes(n_bytes)}; the limit is {_gigabytes(MAX_TABLE_BYTES)}")


def _gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 2**30:,.1f} GB"
