"""On a first run, compiles the loop and the first agents on other cores, while this process compiles the solver.

The kernels meet in the disk cache. If anything goes wrong here, a worker compiles them later, as it would have.
"""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryFile

import numpy as np

from arena.compiled.binding import refusing_to_compile
from arena.compiled.kernel import on_compiling
from arena.game.model import Game
from arena.match.agents import AgentFactory
from arena.match.loop import advance
from arena.match.match import Match, MatchSettings
from arena.match.seat import Feedback, uniform
from arena.match.solved_game import SolvedGame
from arena.match.streams import Streams
from arena.registry.entries import Entry
from arena.solver.bellman import iterate
from arena.solver.solution import Solution
from arena.workers.job import UniformPartner
from arena.workers.machine import usable_cores

MOST_PROCESSES = 4
MOST_WAIT = 5  # seconds, in case an agent trains for long before its first step
MOST_TRANSITIONS = 1_000_000  # of a game that is worth copying for this


@contextmanager
def compiling_meanwhile(game: Game, players: Sequence[Entry], feedback: Feedback) -> Iterator[None]:
    """If the block compiles anything, start a process for each of the first players, and wait for them at its end."""
    is_worth_it = usable_cores() > 1 and len(game.rows.weights) <= MOST_TRANSITIONS
    bundled = [player for player in players if is_worth_it and not (player.has_users_code or player.failure)]
    waiting = bundled[: min(usable_cores(), MOST_PROCESSES)]
    processes: list[subprocess.Popen[bytes]] = []

    def start(_: bool) -> None:
        while waiting:
            player = waiting.pop()
            with suppress(OSError), TemporaryFile() as given:
                pickle.dump((game, player, feedback, not waiting), given)
                given.seek(0)
                command = [sys.executable, "-P", "-m", __name__]
                quiet = subprocess.DEVNULL
                process = stack.enter_context(subprocess.Popen(command, stdin=given, stdout=quiet, stderr=quiet))
                stack.callback(process.kill)
                processes.append(process)

    with ExitStack() as stack, on_compiling(start):
        yield
        with suppress(subprocess.TimeoutExpired):
            for process in processes:
                process.wait(MOST_WAIT)


def _compile(game: Game, player: Entry, feedback: Feedback, with_loop: bool) -> None:
    """Play a step, in a game whose solution is only of the right shape. Play stops at another process's kernel."""
    blank = Solution(0.0, 0.0, 0.0, np.zeros(game.n_states), uniform(game.legal), uniform(game.opponent_legal))
    settings = MatchSettings([2], scored=(False, False), feedback=(feedback, "full"))

    def play(first: AgentFactory) -> None:
        Match(SolvedGame(game, blank), [first, UniformPartner], Streams(0, "", 0), settings).play_safely()

    if with_loop:
        play(UniformPartner)
    with refusing_to_compile(iterate), refusing_to_compile(advance):
        play(player)


if __name__ == "__main__":
    _compile(*pickle.load(sys.stdin.buffer))
