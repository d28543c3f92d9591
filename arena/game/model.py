"""A two-player zero-sum stochastic game."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arena.arrays import Floats, Ints, Mask, Rows, frozen, joint_legal
from arena.errors import InputError
from arena.game import checks, endings, rounds
from arena.game.checks import Noise
from arena.game.description import Description, Portable
from arena.game.rounds import BaseGame, Outcomes
from arena.limits import check_memory
from arena.record import mirror_event

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Render = Callable[[Any], str]

# All else follows from these, by `Game._apply_clock`.
_GIVEN = (
    *("name", "n_actions", "n_opponent_actions", "discount", "noise", "prior", "file_details"),
    *("_base", "_description", "_render", "_given_deadline", "_given_range"),
)


class FileDetails(NamedTuple):
    """What reading a table found beside the game's numbers."""

    skipped_columns: tuple[str, ...] = ()
    start_doubt: str | None = None  # why the start is unclear, which matters only to a game with a clock
    own_actions: tuple[tuple[str, ...], ...] | None = None  # each state's labels, where states name their own
    own_opponent_actions: tuple[tuple[str, ...], ...] | None = None

    def mirror(self) -> "FileDetails":
        """The same from the second seat."""
        return self._replace(own_actions=self.own_opponent_actions, own_opponent_actions=self.own_actions)


class Game:
    """An immutable, validated game with S states and A x B joint actions.

    rewards         [s, a, b], paid to the first player by the second. An action that always pays −inf is illegal
                    for the first player, and one that always pays +inf for the second.
    transitions     [s, a, b, s'], dense or SciPy-sparse; or the same with shape (S·A·B, S), in which
                    the row of (s, a, b) is (s·A + a)·B + b.
    start           The first state, or its distribution.
    legal           [s, a], and `opponent_legal` [s, b]. Entries of illegal actions are ignored.
    end             [s, a, b], the chance of END, after which the round pays nothing more. The transitions then
                    sum to 1 − end.
    deadline        Restarts the game after this many steps. The states become pairs of a stage and a state.
    discount        Restarts the game with probability 1 − discount after each step.
    noise           What is added to a reward that an agent must learn: a standard deviation, or "bernoulli".
    reward_range    The least and the most that can be paid, for agents that are not told the rewards.
    prior           The Dirichlet weight per successor that the transitions were drawn with.
    events          Named expected counts per [s, a, b], totalled for each match. For the second
                    seat, names that end in `_for` and `_against` change places.
    state_features  [s, :], and `features` [s, a, b, :]: vectors that agents may read.
    states          What each state is to its author. `game_from_rules` gives these, and agents may read them.
    render          Turns one of `states`, or else a state's number, into a few lines of text.

    The attributes describe the game that is played, with its clock. A game with an END and no clock gets a deadline
    by which play is over when it is first used, so `with_protocol` can still give it another.
    """

    name: str
    n_states: int
    n_actions: int
    n_opponent_actions: int
    rewards: Floats  # the means
    reward_range: tuple[float, float]  # of the means
    rows: Rows
    start: Floats
    legal: Mask
    opponent_legal: Mask
    deadline: int | None
    discount: float | None
    round_length: float | None  # the mean number of steps in a round
    left_out: float  # the most expected steps of play that are cut off by a deadline which Arena chose
    stage: Ints | None  # with a deadline: the steps since the round began. States are in order of stage
    base_state: Ints | None  # with a deadline: the state without its stage
    ended: Mask  # the states after an END, which have one joint action and pay nothing
    noise: Noise | None
    prior: float | None
    description: Description
    file_details: FileDetails
    _base: BaseGame
    _description: Description  # without the clock
    _render: Portable[Render] | None
    _given_deadline: int | None
    _given_range: tuple[float, float] | None
    _events: dict[str, Floats]

    def __init__(
        self,
        rewards: ArrayLike,
        transitions: Any,
        *,
        start: ArrayLike = 0,
        legal: ArrayLike | None = None,
        opponent_legal: ArrayLike | None = None,
        end: ArrayLike | None = None,
        deadline: int | None = None,
        discount: float | None = None,
        noise: Noise | None = None,
        reward_range: ArrayLike | None = None,
        prior: float | None = None,
        events: Mapping[str, ArrayLike] | None = None,
        name: str = "",
        state_labels: Sequence[object] | None = None,
        action_labels: Sequence[object] | None = None,
        opponent_action_labels: Sequence[object] | None = None,
        state_features: ArrayLike | None = None,
        features: ArrayLike | None = None,
        states: Sequence[object] | None = None,
        render: Render | None = None,
        file_details: FileDetails | None = None,
    ) -> None:
        table = checks.numbers(rewards, "rewards")
        n_states, n_actions, n_opponent_actions = shape = checks.reward_shape(table.shape)
        if prior is not None and not (isinstance(prior, Real) and 0 < prior < np.inf):
            raise InputError(f"prior must be a positive number, not {prior!r}")
        if render is not None and not callable(render):
            raise InputError(f"render must be a function from a state to text, not {render!r:.40}")
        if states is not None and len(states) != n_states:
            raise InputError(f"states has {len(states)} entries, not {n_states}")
        deadline, discount = checks.clock(deadline, discount)
        self._set(
            name=str(name),
            file_details=file_details or FileDetails(),
            n_actions=n_actions,
            n_opponent_actions=n_opponent_actions,
            _given_deadline=deadline,
            discount=discount,
            noise=checks.noise(noise),
            prior=None if prior is None else float(prior),
            _render=None if render is None else Portable(render, "render"),
        )
        state_names = checks.labels(state_labels, n_states, "state_labels")
        names = checks.labels(action_labels, n_actions, "action_labels")
        opponent_names = checks.labels(opponent_action_labels, n_opponent_actions, "opponent_action_labels")

        def state_place(state: int) -> str:
            return f"state {_label(state_names, state)}"

        def place(row: int) -> str:
            s, a, b = map(int, np.unravel_index(row, shape))
            return f"{state_place(s)}, actions ({_label(names, a)}, {_label(opponent_names, b)})"

        start = checks.start_distribution(start, n_states)
        legal = checks.mask(legal, (n_states, n_actions), "legal")
        opponent_legal = checks.mask(opponent_legal, (n_states, n_opponent_actions), "opponent_legal")
        legal, opponent_legal = checks.without_forbidden(table, legal, opponent_legal, place)
        playable = joint_legal(legal, opponent_legal)
        table = checks.payoff_table(table, playable, checks.REWARD, place)
        listed = checks.with_endings(checks.list_transitions(transitions, shape), end, shape)
        listed = checks.distributions(listed, playable, place)
        counted = {
            str(event): checks.payoff_table(checks.numbers(counts, event), playable, event, place)
            for event, counts in (events or {}).items()
        }
        base = checks.base_game(table, listed, start, legal, opponent_legal, counted)
        every_state = np.ones(n_states, np.bool_)
        description = Description(
            n_given_states=n_states,
            given_labels=state_names,
            given_states=None if states is None else Portable(tuple(states), "states"),
            given_state_features=checks.feature_table(state_features, every_state, "state_features", state_place),
            given_features=checks.feature_table(features, playable, "features", place),
            action_labels=names,
            opponent_action_labels=opponent_names,
            ends=base.ends,
        )
        self._set(_base=base, _description=description, _given_range=checks.declared_range(reward_range, base))
        if not base.ends or deadline is not None or discount is not None:
            self._apply_clock()

    def with_protocol(
        self,
        *,
        deadline: int | None = None,
        discount: float | None = None,
        noise: Noise | None = None,
        reward_range: ArrayLike | None = None,
    ) -> "Game":
        """The same game with a clock, noise or a range of rewards. Each takes the place of the game's own."""
        deadline, discount = checks.clock(
            self._given_deadline if deadline is None else deadline, self.discount if discount is None else discount
        )
        protocol = {
            "_given_deadline": deadline,
            "discount": discount,
            "noise": self.noise if noise is None else checks.noise(noise),
            "_given_range": checks.declared_range(reward_range, self._base) or self._given_range,
        }
        if any(vars(self)[name] != value for name, value in protocol.items()):
            return self._changed(**protocol)
        return self if "rows" in vars(self) else self._apply_clock()

    @cached_property
    def paid_range(self) -> tuple[float, float]:
        """The least and the most that can be paid, apart from Gaussian noise."""
        if self._given_range is not None:
            return self._given_range
        if self.noise == "bernoulli" and self._base.rewards.min() >= 0 and self._base.rewards.max() <= 1:
            return 0.0, 1.0
        return rounds.paid_range(self._base)

    def outcomes(self, as_they_fall: bool) -> Outcomes:
        """What can follow each joint action, with each outcome's own reward if `as_they_fall`."""
        if self.discount is not None:
            return rounds.discounted_outcomes(self._base, self.discount, as_they_fall).frozen()
        if self.stage is None or self.base_state is None:
            return self._base.outcomes(True).frozen() if as_they_fall else self._mean_outcomes(len(self.rows.states))
        if as_they_fall:
            return rounds.staged_outcomes(self._base, self.stage, self.base_state, True).frozen()
        return self._mean_outcomes(self.rows.starts[self.stage.searchsorted(self.stage[-1]) * self.rewards[0].size])

    def _mean_outcomes(self, first_done: int) -> Outcomes:
        done = np.zeros(len(self.rows.states), np.bool_)
        done[first_done:] = True
        return Outcomes(*self.rows, None, frozen(done))

    @property
    def playable(self) -> Mask:
        """[s, a, b]: whether both actions are legal."""
        return joint_legal(self.legal, self.opponent_legal)

    @property
    def events(self) -> Mapping[str, Floats]:
        """Each event's expected count per [s, a, b]."""
        return MappingProxyType({event: frozen(counts) for event, counts in self._events.items()})

    @cached_property
    def transitions(self) -> Floats:
        """The dense table [s, a, b, s'], made on first use. Large games have `rows` and `sparse_transitions`."""
        check_memory(8 * self.rewards.size * self.n_states, "dense transitions (sparse_transitions has no zeros)")
        return frozen(self.rows.dense(self.rewards.shape))

    @property
    def sparse_transitions(self) -> "csr_array[np.float64]":
        """A SciPy copy of the transitions, with shape (S·A·B, S)."""
        from scipy.sparse import csr_array

        starts, states, weights = self.rows
        parts = (weights.copy(), states.astype(np.int32), starts.astype(np.int32))
        return csr_array(parts, shape=(self.rewards.size, self.n_states))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every number in the game. Labels are left out."""
        base = self._base
        settings = (self.prior, self._given_deadline, self.discount, self.noise, self.paid_range, base.ends)
        hashed = hashlib.sha256(repr((base.rewards.shape, settings, list(base.events))).encode())
        tables = (base.rewards, *base.rows, base.start, base.legal, base.opponent_legal, *base.events.values())
        for array in (*tables, *(base.varying or ())):
            hashed.update(np.ascontiguousarray(array).data)
        for features in (self._description.given_state_features, self._description.given_features):
            if features is not None:
                hashed.update(repr(features.shape).encode())
                hashed.update(np.ascontiguousarray(features).data)
        return hashed.hexdigest()

    def mirror(self) -> "Game":
        """The same game as the second player sees it: as the row player and maximiser."""
        low, high = self.paid_range
        return self._changed(
            _base=self._base.mirror(mirror_event),
            _description=self._description.mirror(),
            _given_range=(0.0 - high, 0.0 - low),
            file_details=self.file_details.mirror(),
            n_actions=self.n_opponent_actions,
            n_opponent_actions=self.n_actions,
        )

    def longest_mean_play(self) -> float | None:
        """A bound on the expected steps before END, whatever the state and the play, if there is a modest one."""
        return endings.longest_mean(self._base)

    @property
    def state_labels(self) -> tuple[str, ...] | None:
        """Each state's label, or None if the states are only numbered."""
        return self.description.state_labels

    @property
    def action_labels(self) -> tuple[str, ...] | None:
        """The same for the first player's actions."""
        return self._description.action_labels

    @property
    def opponent_action_labels(self) -> tuple[str, ...] | None:
        """The same for the second player's."""
        return self._description.opponent_action_labels

    @cached_property
    def states(self) -> tuple[Any, ...] | None:
        """Each state as the game's rule knows it, without its stage. None for a game from arrays."""
        return self.description.states()

    @property
    def state_features(self) -> Floats | None:
        """[s, :], if the game has them."""
        return self.description.state_features

    @property
    def features(self) -> Floats | None:
        """[s, a, b, :], if the game has them."""
        return self.description.features

    def board(self, state: int) -> str | None:
        """The state as a few lines of text, or None if the game has no `render`."""
        if self._render is None:
            return None
        if self.ended[state]:
            return "END"
        base_state = state if self.base_state is None else self.base_state[state]
        return str(self._render.get()(int(base_state) if self.states is None else self.states[state]))

    def state_label(self, state: int) -> str:
        """The state's label, or else its number."""
        return self.description.state_label(state)

    def action_label(self, action: int, state: int | None = None) -> str:
        """The label of the first player's action, or else its number. It may depend on the `state`."""
        return _label(self._labels_in(state, self.file_details.own_actions) or self.action_labels, action)

    def opponent_action_label(self, action: int, state: int | None = None) -> str:
        """The same for the second player."""
        own = self._labels_in(state, self.file_details.own_opponent_actions)
        return _label(own or self.opponent_action_labels, action)

    def _labels_in(self, state: int | None, own: tuple[tuple[str, ...], ...] | None) -> tuple[str, ...] | None:
        if state is not None and self.ended[state]:
            return ("wait",)
        if state is None or own is None:
            return None
        return own[state if self.base_state is None else self.base_state[state]]

    def _apply_clock(self) -> "Game":
        """Set the attributes of the game that is played."""
        base = self._base
        deadline = self._given_deadline
        discount = self.discount
        if self.file_details.start_doubt and (base.ends or deadline is not None or discount is not None):
            raise InputError(self.file_details.start_doubt)
        left_out = 0.0
        if base.ends and deadline is None and discount is None:
            deadline, left_out = endings.duration(base, self._description.base_label)
        stage = base_state = None
        if deadline is None:
            rows = base.rows if discount is None else rounds.discounted_rows(base, discount)
        else:
            stage, base_state = map(frozen, rounds.reachable_pairs(base, deadline))
            rows = rounds.staged_outcomes(base, stage, base_state, False).rows

        def staged(table: NDArray[Any]) -> NDArray[Any]:
            return table if base_state is None else table[base_state]

        rewards = staged(base.rewards)
        legal = staged(base.legal)
        opponent_legal = staged(base.opponent_legal)
        means = rewards[joint_legal(legal, opponent_legal)]
        ended = np.zeros(len(base.start), np.bool_)
        ended[-1] = base.ends
        self._set(
            n_states=len(rewards),
            rewards=rewards,
            reward_range=(float(means.min()), float(means.max())),
            rows=rows,
            start=base.start if stage is None else staged(base.start) * (stage == 0),
            legal=legal,
            opponent_legal=opponent_legal,
            deadline=deadline,
            round_length=1 / (1 - discount) if discount is not None else deadline and float(deadline),
            left_out=left_out,
            description=replace(self._description, stage=stage, base_state=base_state),
            stage=stage,
            base_state=base_state,
            ended=staged(ended),
            _events={event: staged(counts) for event, counts in base.events.items()},
        )
        return self

    def _changed(self, **fields: Any) -> "Game":
        game = object.__new__(Game)
        game._set(**self.__getstate__() | fields)
        return game._apply_clock()

    def _set(self, **fields: Any) -> None:
        for field, value in fields.items():
            if isinstance(value, np.ndarray):
                value = frozen(value)
            vars(self)[field] = value.frozen() if isinstance(value, Rows) else value

    def __deepcopy__(self, _: object) -> "Game":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {field: vars(self)[field] for field in _GIVEN}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    if not TYPE_CHECKING:  # a type checker would take any name for an attribute

        def __getattr__(self, name: str) -> Any:
            if name not in Game.__annotations__ or "_base" not in vars(self):
                raise AttributeError(f"a Game has no attribute {name!r}", name=name, obj=self)
            return vars(self._apply_clock())[name]

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a Game is immutable; build a new one to change its {name}")

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        n_states = vars(self).get("n_states", len(self._base.start))
        return f"<Game {name}{n_states} states, {self.n_actions}x{self.n_opponent_actions} actions>"


def _label(labels: tuple[str, ...] | None, index: int) -> str:
    return str(index) if labels is None or index >= len(labels) else labels[index]
