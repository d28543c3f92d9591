"""Plays one match in this process, with the numbers that it would have in a tournament."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from arena.errors import at
from arena.loading.instances import instances
from arena.match.checkpoints import checkpoint_steps
from arena.match.match import Match, MatchSettings
from arena.match.outcome import Outcome, outcome_of
from arena.match.seat import Feedback, HiddenRewards, Step
from arena.match.solved_game import SolvedGame
from arena.parameters import Index
from arena.registry.entries import copy_together, resolve
from arena.registry.games import check_noise, draw_repeatably, streams_of
from arena.registry.parameters import validate
from arena.solver.solution import solve_game
from arena.tournament.entries import resolve_metrics
from arena.tournament.preflight import check_seats
from arena.tournament.spec import Settings

SeatNumber = Literal[1, 2]
DEFAULT_HORIZON = 100_000


class SingleMatch:
    """A checked match, from the arguments of `arena.play`. `settings` are keys of a spec."""

    def __init__(
        self,
        game: Any,
        agent: Any,
        opponent: Any,
        *,
        repetition: int = 0,
        seat: int = 1,
        opponent_feedback: Feedback = "full",
        metrics: list[Any] | None = None,
        stored_as: int | None = None,  # for a stored match, its repetition among those of its seed
        **settings: Any,
    ) -> None:
        checked = Settings.check({"horizon": DEFAULT_HORIZON} | settings)
        self._seat, entry = validate(SeatNumber, seat, "seat"), resolve("game", game, Path())
        self._agent, self._opponent = (resolve("agent", player, Path()) for player in (agent, opponent))
        self._metrics = resolve_metrics(metrics, Path())
        copy_together([self._agent, self._opponent, *self._metrics])
        self._streams = streams_of(
            entry, checked.seed, validate(Index, repetition if stored_as is None else stored_as, "repetition")
        )
        self._steps = checkpoint_steps(checked.horizon, checked.checkpoints)
        self.game = draw_repeatably(entry, self._streams)[0]
        with at(entry.label):
            self._solved = SolvedGame(self.game, solve_game(self.game))
        sides = [
            (self._agent, checked.feedback),
            (self._opponent, validate(Feedback, opponent_feedback, "opponent_feedback")),
        ]
        if stored_as is None:
            check_noise(entry, *(feedback for _, feedback in sides))
        self._players, self._feedback = zip(*(sides if self._seat == 1 else reversed(sides)), strict=True)
        for number, player, feedback in zip((1, 2), self._players, self._feedback, strict=True):
            check_seats(player, self._solved, checked.horizon, first=number == 1, second=number == 2, feedback=feedback)

    def play(self, trace: Callable[[Step], object] | None = None) -> Outcome:
        """`trace` is called with each step, from the agent's side. An agent's exception is raised as it is."""
        seat = self._seat
        with instances("own") as made:
            for entry in (self._agent, self._opponent):  # in the order of their claims to the user's own class
                made.reserve(entry, entry.origin)
            metrics = {metric.label: metric.metric() for metric in self._metrics}
            settings = MatchSettings(self._steps, (seat == 1, seat == 2), metrics, self._feedback)
            match = Match(self._solved, self._players, self._streams, settings)
            try:
                record = match.play((lambda step: trace(step.mirror())) if trace and seat == 2 else trace)
            except Exception as error:
                if not (culprit := match.culprit):
                    raise
                label = self._players[culprit - 1].label
                if isinstance(error, HiddenRewards):  # which is a refusal, and no fault
                    error.args = (f"{label}: {error}",)
                else:
                    error.add_note(f"At fault: {label}, in seat {culprit}, after {match.steps:,} steps.")
                raise
            outcome = outcome_of(match, record, seat)
            self._opponent.hand_back(outcome.opponent)
            self._agent.hand_back(outcome.agent)
        return outcome
