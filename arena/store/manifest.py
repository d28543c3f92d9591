"""What a tournament consists of, in plain data that can be read without its plugins."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from arena.errors import InputError, suggest
from arena.record import CURVES, metric_curve

PairingRule = Literal["round-robin", "gauntlet", "self-play"]
RankingFigure = Literal["worst_regret", "worst_regret_blind", "exploitability", "duality_gap"]


@dataclass(frozen=True)
class PlayerInfo:
    """An entry of `agents` (`scored`) or of `opponents`."""

    label: str
    fingerprint: str  # changes with anything that can change its play
    scored: bool
    sees: list[str]  # out of "algorithm", "model" and "policy", sorted
    kind: Literal["Agent", "PolicyAgent"]
    entry: dict[str, Any]  # the spec entry that builds it
    swept: dict[str, Any] = field(default_factory=dict)  # this entry's value of each parameter that is swept
    latex: str | None = None  # its label in LaTeX, used as written
    fingerprint_parts: dict[str, str] = field(default_factory=dict)  # by what each is a hash of
    is_repeatable: bool = True  # False if a match of it, played twice, differed from itself

    @property
    def history_only(self) -> bool:
        """Whether it is a history-dependent opponent, which may know the other's algorithm but not its draws."""
        return set(self.sees) <= {"algorithm"}


@dataclass(frozen=True)
class GameInfo:
    """An entry of `games`."""

    label: str
    fingerprint: str
    seats: Literal["both", "first"]
    drawn: bool  # afresh for each repetition
    shape: list[int]  # states, actions, opponent actions
    entry: dict[str, Any]
    notes: list[str] = field(default_factory=list)  # how it lies outside the regret theorem
    swept: dict[str, Any] = field(default_factory=dict)
    latex: str | None = None
    deadline: int | None = None
    discount: float | None = None
    round_length: float | None = None  # in steps, on average; None without a clock
    noise: float | str | None = None
    fingerprint_parts: dict[str, str] = field(default_factory=dict)


class Seeds(NamedTuple):
    """The seed of each repetition. Those of the `further` seeds, as (seed, repetitions), come last."""

    first: int
    repetitions: int  # of all the seeds
    further: Sequence[Sequence[int]] = ()

    def of(self, repetition: int) -> tuple[int, int]:
        """A repetition's seed, and its number among that seed's."""
        start = self.repetitions
        for seed, count in reversed(self.further):
            start -= count
            if repetition >= start:
                return seed, repetition - start
        return self.first, repetition


class Pairing(NamedTuple):
    """Who sits where, as indices into `Manifest.players`, and which seats get a row in the tables."""

    first: int
    second: int
    scored: tuple[bool, bool]

    @property
    def players(self) -> tuple[int, int]:
        return self.first, self.second


class ScheduledMatch(NamedTuple):
    """One match of the schedule. Entries that differ only in label share a key."""

    key: str
    game: int
    repetition: int  # from 0
    pairing: Pairing

    def seated(self, seat: int) -> int | None:
        """The player in seat 1 or 2. Seat 0 stands for neither."""
        return (None, self.pairing.first, self.pairing.second)[seat]


class Running(NamedTuple):
    """A match in play, with the first seat's figures so far."""

    scheduled: ScheduledMatch
    step: int
    average_reward: float
    regret: float


@dataclass(frozen=True)
class Manifest:
    """One run of a spec. Every field that format 1 lacks has a default."""

    name: str
    fingerprint: str  # of all that the matches share: Arena, libraries, seed, horizon, checkpoints
    horizon: int
    repetitions: int
    seed: int
    self_play: bool
    steps: list[int]  # the checkpoints, rising to the horizon
    games: list[GameInfo]
    players: list[PlayerInfo]
    metrics: list[str]
    versions: dict[str, str]
    spec: str  # as written
    folder: str  # that the entries' paths are relative to: from the results' folder, or before format 3 from the root
    metric_entries: list[dict[str, Any]] = field(default_factory=list)
    metric_keys: list[str] = field(default_factory=list)  # of `metrics`, in records
    pairing_rule: PairingRule = "round-robin"
    feedback: str = "full"
    max_repetitions: int | None = None  # with it, `repetitions` is only the first batch
    rank_by: RankingFigure | None = None  # as the spec has it
    further_seeds: list[list[int]] = field(default_factory=list)  # as in `Seeds`
    fingerprint_parts: dict[str, str] = field(default_factory=dict)

    @property
    def seeds(self) -> Seeds:
        return Seeds(self.seed, self.repetitions, self.further_seeds)

    @property
    def most_repetitions(self) -> int:
        return self.max_repetitions or self.repetitions

    @property
    def ranking_figure(self) -> RankingFigure:
        """What decides the ranks, unless the reader chooses another figure."""
        return self.rank_by or ("duality_gap" if self.pairing_rule == "self-play" else "worst_regret")

    @property
    def stopping_points(self) -> list[int]:
        """The numbers of repetitions after which a game's play may stop: each is twice the last, up to the limit."""
        points = [self.repetitions]
        while points[-1] < self.most_repetitions:
            points.append(min(2 * points[-1], self.most_repetitions))
        return points

    @property
    def metric_names(self) -> dict[str, str]:
        """Each metric's name, by its key in records. Format 1 has the metric's position for its key."""
        return dict(zip(self._metric_keys, self.metrics, strict=True))

    @property
    def metric_curves(self) -> dict[str, str]:
        """Each metric's curve in records, by the metric's name."""
        return dict(zip(self.metrics, map(metric_curve, self._metric_keys), strict=True))

    @cached_property
    def curve_names(self) -> tuple[str, ...]:
        """The names, in a record, of `CURVES` and then of `metrics`."""
        return (*CURVES, *self.metric_curves.values())

    @property
    def _metric_keys(self) -> list[str]:
        return self.metric_keys or [str(position) for position in range(len(self.metrics))]

    @property
    def swept_columns(self) -> dict[str, tuple[str, str]]:
        """The tables' columns of swept parameters, such as `game_states`: (the kind of entry, the parameter)."""
        kinds: dict[str, Sequence[GameInfo | PlayerInfo]] = {
            "game": self.games,
            "agent": [player for player in self.players if player.scored],
            "opponent": [player for player in self.players if not player.scored],
        }
        return {
            f"{kind}_{name}": (kind, name) for kind, infos in kinds.items() for info in infos for name in info.swept
        }

    def entries(self, kind: str) -> Sequence[GameInfo | PlayerInfo]:
        """The games, or else the players."""
        return self.games if kind == "game" else self.players

    @property
    def games_and_players(self) -> list[GameInfo | PlayerInfo]:
        return [*self.games, *self.players]

    def find_games(self, labels: Sequence[str]) -> list[int]:
        """The games with these labels, or all of them if there are none."""
        known = [game.label for game in self.games]
        for label in labels:
            if label not in known:
                raise InputError(f'this tournament has no game "{label}". {suggest(str(label), known)}')
        return [index for index, label in enumerate(known) if not labels or label in labels]

    def pairings(self, game: int) -> list[Pairing]:
        """Who meets whom in each repetition of a game."""
        if self.pairing_rule == "self-play":  # the duality gap needs both sides to be measured
            return [Pairing(i, i, (True, True)) for i, player in enumerate(self.players) if player.scored]
        both = self.games[game].seats == "both"
        pairings = []
        for i, first in enumerate(self.players):
            for j, second in enumerate(self.players):
                scored = (first.scored, second.scored and both)
                meet = self.self_play if i == j else self.pairing_rule == "round-robin" or first.scored != second.scored
                if meet and any(scored):
                    pairings.append(Pairing(i, j, scored))
        return pairings

    def schedule(self, repetitions: Sequence[int] | None = None) -> Iterator[ScheduledMatch]:
        """The matches of each game's first `repetitions[game]`, by default all that may be played.

        They come by repetition, so that the tables fill evenly.
        """
        repetitions = repetitions or [self.most_repetitions] * len(self.games)
        pairings = [
            (game, pairing, self.stem(game, pairing))
            for game in range(len(self.games))
            for pairing in self.pairings(game)
        ]
        for repetition in range(max(repetitions)):
            ending = self.ending(repetition)
            for game, pairing, stem in pairings:
                if repetition < repetitions[game]:
                    yield ScheduledMatch(f"{stem}/{ending}", game, repetition, pairing)

    def count(self, repetitions: Sequence[int] | None = None) -> int:
        """The number of matches in that schedule."""
        repetitions = repetitions or [self.most_repetitions] * len(self.games)
        return sum(number * len(self.pairings(game)) for game, number in enumerate(repetitions))

    def ending(self, repetition: int) -> str:
        """The last part of a match's key."""
        seed, number = self.seeds.of(repetition)
        return str(number) if seed == self.seed else f"{seed}:{number}"

    def stem(self, game: int, pairing: Pairing) -> str:
        """The rest of it. Stores hold these keys, so a change here is a change of format."""
        first = self.players[pairing.first]
        second = self.players[pairing.second]
        scored = "".join(str(int(seat)) for seat in pairing.scored)
        return "/".join([self.fingerprint, self.games[game].fingerprint, first.fingerprint, second.fingerprint, scored])

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Manifest:
        fields = json.loads(text)
        fields["games"] = [GameInfo(**game) for game in fields["games"]]
        fields["players"] = [PlayerInfo(**player) for player in fields["players"]]
        return cls(**fields)


class Run(NamedTuple):
    """One of the runs of a folder."""

    number: int  # from 1
    started: str  # in UTC
    manifest: Manifest
    finished: int  # matches
