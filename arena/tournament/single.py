"""Plays one match in this process, with the numbers that it would have in a tournament."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

from arena.errors import InputError, at
from arena.loading.instances import instances
from arena.match.checkpoints import Metric, checkpoint_steps
from arena.match.explanation import Explanation
from arena.match.ledger import Moment
from arena.match.match import Match, MatchSettings
from arena.match.outcome import Outcome, outcome_of
from arena.match.seat import Feedback, HiddenRewards, Step
from arena.match.solved_game import SolvedGame
from arena.parameters import Index
from arena.record import SHARED_CURVES, Record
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
        self.seat = validate(SeatNumber, seat, "seat")
        entry = resolve("game", game, Path())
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
        self._players, self._feedback = zip(*(sides if self.seat == 1 else reversed(sides)), strict=True)
        for number, player, feedback in zip((1, 2), self._players, self._feedback, strict=True):
            check_seats(player, self._solved, checked.horizon, first=number == 1, second=number == 2, feedback=feedback)

    @property
    def side(self) -> SolvedGame:
        """The game from the agent's seat."""
        return self._solved if self.seat == 1 else self._solved.mirror

    @property
    def horizon(self) -> int:
        return self._steps[-1]

    def play(
        self,
        trace: Callable[[Step], object] | None = None,
        *,
        explain: bool = False,
        trace_moments: Callable[[Moment], object] | None = None,
        hold: Callable[[Match, int], int] | None = None,
    ) -> Outcome:
        """An agent's exception is raised as it is.

        explain         Keep the explanation, so that the outcome need not play the match again for it.
        trace           Is called with each step, from the agent's side. Or `trace_moments` is, with more.
        hold            Is given the match and the agent's seat, before the first step and at each that it returns.
        """
        seat = self.seat
        keeps_ledger = bool(explain or trace_moments or hold)

        def after_step(step: Step) -> None:
            if trace:
                trace(step if seat == 1 else step.mirror())
            if trace_moments:
                trace_moments(match.moment(seat))

        with instances("own") as made:
            for entry in (self._agent, self._opponent):  # in the order of their claims to the user's own class
                made.reserve(entry, entry.origin)
            match = self._match({metric.label: metric.metric() for metric in self._metrics}, keeps_ledger)
            with self._blaming(match):
                record = match.play(after_step if trace or trace_moments else None, hold and partial(hold, match, seat))
            found = partial(match.explanation, seat) if keeps_ledger else partial(self._explain_again, record)
            outcome = outcome_of(match, record, seat, found)
            self._opponent.hand_back(outcome.opponent)
            self._agent.hand_back(outcome.agent)
        return outcome

    def _explain_again(self, first: Record) -> Explanation:
        """Play the match again, with copies of the classes, as the user's own have been through it."""
        with instances("own") as made:
            for entry in (self._agent, self._opponent):
                if any(entry.origin):
                    made.take(entry.origin)
            match = self._match({}, keeps_ledger=True)
            with self._blaming(match):
                again = match.play().side(self.seat)
        if any(again.final(curve) != first.side(self.seat).final(curve) for curve in SHARED_CURVES):
            raise InputError(
                "played again, the match went otherwise, so it cannot be explained now. "
                "Give explain=True to arena.play, which explains the match as it is played"
            )
        return match.explanation(self.seat)

    def _match(self, metrics: dict[str, Metric], keeps_ledger: bool) -> Match:
        scored = self.seat == 1, self.seat == 2
        settings = MatchSettings(self._steps, scored, metrics, self._feedback, keeps_ledger=keeps_ledger)
        return Match(self._solved, self._players, self._streams, settings)

    @contextmanager
    def _blaming(self, match: Match) -> Iterator[None]:
        """Name the side at fault in an exception."""
        try:
            yield
        except Exception as error:
            if not (culprit := match.culprit):
                raise
            label = self._players[culprit - 1].label
            if isinstance(error, HiddenRewards):  # which is a refusal, and no fault
                error.args = (f"{label}: {error}",)
            else:
                error.add_note(f"At fault: {label}, in seat {culprit}, after {match.steps:,} steps.")
            raise
