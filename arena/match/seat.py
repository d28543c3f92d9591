"""All that an agent is told."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from arena.arrays import Floats, Ints, Mask, frozen, joint_legal
from arena.arrays import uniform as uniform
from arena.errors import InputError
from arena.game.checks import Noise
from arena.game.description import Description
from arena.game.model import Game
from arena.match.feedback import Feedback as Feedback
from arena.match.feedback import Step as Step
from arena.match.solved_game import SolvedGame
from arena.match.streams import generator
from arena.solver.planner import scaled_rewards
from arena.solver.solution import Solution

POLICY_SIGHTS = frozenset({"algorithm", "policy"})  # that give `Seat.opponent_policy`
SIGHTS = POLICY_SIGHTS | {"model"}


class HiddenRewards(InputError, AttributeError):
    """An agent read the mean rewards, which its feedback hides."""


@dataclass(frozen=True, eq=False)
class Seat:
    """A game as one side knows it. That side is always the row player and the maximiser. Arrays are read-only."""

    number: int  # 1 or 2. States are not mirrored
    n_states: int
    n_actions: int
    n_opponent_actions: int  # 1 under the feedback "uninformed"
    reward_range: tuple[float, float]  # of the means if they are known, and else of what is paid before any noise
    legal: Mask = field(repr=False)
    opponent_legal: Mask = field(repr=False)
    horizon: int
    prior: float | None  # the Dirichlet weight per successor that the game was drawn with
    feedback: Feedback
    noise: Noise | None  # in what this side is paid
    deadline: int | None
    discount: float | None
    start: Floats = field(repr=False)  # the distribution of a round's first state
    stage: Ints | None = field(repr=False)  # with a deadline: the steps since the round began
    base_state: Ints | None = field(repr=False)  # with a deadline: the state without its stage
    ended: Mask = field(repr=False)  # the states after an END
    _description: Description = field(repr=False)
    _seed: int | np.random.Generator = field(repr=False)
    _table: Floats = field(repr=False)  # the live policy, behind `PolicyAgent.policy`
    _rewards: Floats | None = field(repr=False)
    _opponent_policy: Floats | None = field(repr=False)
    _game: Game | None = field(repr=False)
    _solution: Solution | None = field(repr=False)
    _folder: Path | None = field(repr=False)  # without one, `folder` is thrown away with the seat

    # Set on a seat by whoever builds its agent, to turn the author's objects into the classes of that agent's import.
    _with_own_classes: ClassVar[Callable[[Any], Any] | None] = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the author's own objects, which the description knows how to pickle."""
        return {name: value for name, value in vars(self).items() if name not in ("states", "_with_own_classes")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy's arrays are read-only too."""
        vars(self).update(state)
        for name, value in state.items():
            if isinstance(value, np.ndarray) and name != "_table":
                value.setflags(write=False)

    @cached_property
    def rng(self) -> np.random.Generator:
        """The agent's own random numbers."""
        return generator(self._seed) if isinstance(self._seed, int) else self._seed

    @cached_property
    def folder(self) -> Path:
        """A folder for this instance's own files. It is made, empty, on first use."""
        if self._folder is None:
            temporary = tempfile.mkdtemp(prefix="arena-")
            weakref.finalize(self, shutil.rmtree, temporary, ignore_errors=True)
            return Path(temporary)
        # An earlier attempt at the same match keeps its files, and must not pass them on.
        places = (self._folder / f"attempt-{attempt}" for attempt in count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        return place

    @property
    def state_labels(self) -> tuple[str, ...] | None:
        """The states' names, or None if they are only numbered."""
        return self._description.state_labels

    @property
    def action_labels(self) -> tuple[str, ...] | None:
        """The names of this side's actions, or None if they are only numbered."""
        return self._description.action_labels

    @property
    def opponent_action_labels(self) -> tuple[str, ...] | None:
        """The same for the other side's. None under the feedback "uninformed"."""
        return self._description.opponent_action_labels

    @cached_property
    def states(self) -> tuple[Any, ...] | None:
        """Each state as the game's rule knows it, without its stage. None for a game from arrays."""
        states = self._description.states()
        convert = vars(self).get("_with_own_classes")
        return states if states is None or convert is None else tuple(convert(states))

    @property
    def state_features(self) -> Floats | None:
        """A vector for each state, [s, :], if the game has them. It is 0 after an END."""
        return self._description.state_features

    @property
    def features(self) -> Floats | None:
        """A vector for each state and joint action, [s, a, b, :], if the game has them. None under "uninformed"."""
        return self._description.features

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of a table [s, a, b]."""
        return self.n_states, self.n_actions, self.n_opponent_actions

    @property
    def playable(self) -> Mask:
        """[s, a, b]: whether both actions are legal."""
        return joint_legal(self.legal, self.opponent_legal)

    @property
    def knows_rewards(self) -> bool:
        """Whether `rewards` can be read."""
        return self._rewards is not None

    @property
    def rewards(self) -> Floats:
        """The mean rewards [s, a, b], with 0 for illegal actions."""
        if self._rewards is None:
            raise HiddenRewards(
                f'it reads seat.rewards, which feedback = "{self.feedback}" hides. '
                "Learn them from step.reward or history.reward_sums, and take their shape from seat.shape"
            )
        return self._rewards

    @property
    def scaled_rewards(self) -> Floats:
        """A copy of the rewards mapped onto [0, 1], for learners that should not depend on their units."""
        return scaled_rewards(self)

    @property
    def uniform_policy(self) -> Floats:
        """A new table that is uniform over the legal actions."""
        return uniform(self.legal)

    @property
    def opponent_policy(self) -> Floats:
        """The live table [s, b] of the opponent, or of its stand-in. For an `Agent` it is a forecast."""
        return _declared(self._opponent_policy, "opponent_policy", '{"policy"} or {"algorithm"}')

    @property
    def game(self) -> Game:
        """The true game, from this side."""
        return _declared(self._game, "game", '{"model"}')

    @property
    def solution(self) -> Solution:
        """The true game's solution, from this side."""
        return _declared(self._solution, "solution", '{"model"}')


def feedback_for(sees: frozenset[str], feedback: Feedback) -> Feedback:
    """An agent that declares a sight is told everything."""
    return "full" if sees else feedback


def seat_at(
    solved: SolvedGame,
    sees: frozenset[str],
    horizon: int,
    seed: int | np.random.Generator,
    table: Floats,
    other_table: Floats,
    feedback: Feedback = "full",
    *,
    number: int = 1,
    folder: Path | None = None,
) -> Seat:
    """The seat of a game's row player, holding no more than the agent may see."""
    game = solved.game
    informed = "model" in sees
    feedback = feedback_for(sees, feedback)
    opponent_legal = frozen(np.ones((game.n_states, 1), np.bool_)) if feedback == "uninformed" else game.opponent_legal
    return Seat(
        number=number,
        _folder=folder,
        n_states=game.n_states,
        n_actions=game.n_actions,
        n_opponent_actions=opponent_legal.shape[1],
        reward_range=game.reward_range if feedback == "full" else game.paid_range,
        legal=game.legal,
        opponent_legal=opponent_legal,
        horizon=horizon,
        prior=game.prior,
        feedback=feedback,
        noise=None if feedback == "full" else game.noise,
        deadline=game.deadline,
        discount=game.discount,
        start=game.start,
        stage=game.stage,
        base_state=game.base_state,
        ended=game.ended,
        _description=game.description.without_opponent if feedback == "uninformed" else game.description,
        _seed=seed,
        _table=table,
        _rewards=game.rewards if feedback == "full" else None,
        _opponent_policy=None if POLICY_SIGHTS.isdisjoint(sees) else frozen(other_table),
        _game=game if informed else None,
        _solution=solved.solution if informed else None,
    )


def _declared[Secret](secret: Secret | None, name: str, sight: str) -> Secret:
    if secret is None:
        raise AttributeError(f"seat.{name} is given only to an agent whose class declares sees = {sight}")
    return secret
