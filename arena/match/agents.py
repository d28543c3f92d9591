"""The classes that an agent derives from."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Set
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from arena.arrays import Floats
from arena.compiled.binding import Bound
from arena.match.faults import BadPolicy, RuleViolation
from arena.match.history import History
from arena.match.seat import Seat, Step


class Episode(NamedTuple):
    """When to call `plan` again: at the first of these, and never if none is given."""

    steps: int | None = None  # that many steps from now
    visit_limit: ArrayLike | None = None  # once some total visits[s, a, b] exceeds visit_limit[s, a, b]
    follow: bool = False  # whenever the opponent has planned; for an agent that sees its policy or algorithm
    min_steps: int = 0  # but `steps` and `visit_limit` end it no sooner than this
    converged: bool = True  # False has this plan counted and shown as one whose solve did not converge
    patience: float = 0.0  # like `min_steps`, as a share of the steps so far
    pooled: bool = False  # `visit_limit` is on `Clock.visits`, the totals over the stages, and has their shape


class Player:
    """What `Agent` and `PolicyAgent` share. Derive from one of those."""

    sees: ClassVar[Set[str]] = frozenset()  # out of "algorithm", "policy" and "model"

    def __init__(self, seat: Seat) -> None:
        self.seat = seat

    @classmethod
    def check(cls, seat: Seat, parameters: dict[str, Any]) -> None:
        """Raise `InputError` to refuse a game or a parameter before any match is played."""

    def observe(self, step: Step) -> None:
        """Learn from a step."""


class Agent(Player, ABC):
    """An agent that chooses each action itself."""

    @abstractmethod
    def act(self, state: int) -> int | ArrayLike:
        """The action to play, or the probability of each action, from which Arena then draws."""


class PolicyAgent(Player):
    """An agent that keeps a table `policy[s, a]`, from which the arena draws its actions."""

    _learner: Bound | None = None
    _replaces_observe = False

    @property
    def policy(self) -> Floats:
        """The live table, uniform over the legal actions at first. Assigning to it copies."""
        return self.seat._table

    @policy.setter
    def policy(self, table: ArrayLike) -> None:
        live = self.seat._table
        if (shape := table.shape if type(table) is np.ndarray else np.shape(table)) != live.shape:
            raise BadPolicy(f"the policy must have shape {live.shape}, states by actions, not {shape}")
        live[...] = table

    def plan(self, history: History) -> Episode:
        """Set the policy for an episode. Called before the first step, and whenever the last episode ends."""
        return Episode()

    def learn_with(self, kernel: Callable[[Any, Step], None], memory: tuple[Any, ...]) -> None:
        """Have the compiled `kernel(memory, step)` run after each step, in place of this class's `observe`.

        `memory` is a named tuple of arrays, numbers and generators, usually with `self.policy` among them.
        The kernel changes the arrays in place. Call this from `__init__` or `plan`. If a subclass defines
        `observe`, that is called after the kernel.
        """
        self._learner = Bound(kernel, memory)
        self._replaces_observe = overrides(self, Player, "observe") and _kernel_replaces_observe(type(self))

    def final_policy(self) -> Floats:
        """The table to play once learning has stopped. A learner that explores leaves its exploration out."""
        return self.policy.copy()

    def _is_idle(self) -> bool:
        """Whether its kernel would do nothing for as long as the table that it is shown stays as it is."""
        return False


def overrides(agent: Player, base: type, method: str) -> bool:
    """Whether an agent has a method other than that of a base class."""
    return getattr(getattr(agent, method), "__func__", None) is not getattr(base, method)


def _kernel_replaces_observe(cls: type[PolicyAgent]) -> bool:
    """Whether `cls` has the same `observe` as the class that brings the kernel.

    That is the last subclass whose methods name `learn_with`. If a helper makes the call, it is the last with an
    `__init__` or a `plan`.
    """
    callers = [base for base in cls.__mro__ if any(map(_names_learn_with, vars(base).values()))]
    builders = [base for base in cls.__mro__ if "__init__" in vars(base) or "plan" in vars(base)]
    return getattr([*callers, *builders][0], "observe", None) is cls.observe


def _names_learn_with(member: Any) -> bool:
    return inspect.isfunction(member) and "learn_with" in inspect.unwrap(member).__code__.co_names


class AgentFactory(Protocol):
    """An agent's class together with its parameters."""

    @property
    def sees(self) -> frozenset[str]: ...

    def build(self, seat: Seat) -> Player: ...


class Team(PolicyAgent):
    """An agent that lets other agents, of any kind, play its seat in turns.

    In `plan`, call `hand_over` and return the `Episode` that the turn lasts. The member in play plans and
    observes as it would alone, and plans at the start of each turn. Its `History` covers the whole match.
    """

    acting: Player | None = None

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        self._recruits: list[tuple[Player, Floats]] = []  # each member, with its table as it left it

    def recruit(self, entry: AgentFactory) -> Player:
        """Build a member from a parameter of type `AgentSpec`. The team sees whatever its members see."""
        present = self.policy.copy()
        self.policy = self.seat.uniform_policy
        member = entry.build(self.seat)
        self._recruits.append((member, self.policy.copy()))
        self.policy = present
        return member

    def hand_over(self, member: Player) -> None:
        """Put a member in play, with its table as it left it."""
        if self.acting is not None:
            self._table_of(self.acting)[:] = self.policy
        self.acting = member
        self.policy = self._table_of(member)

    def _has_only_tables(self) -> bool:
        """Whether it has members, and no `Agent` is among them."""
        return bool(self._recruits) and all(plays_from_table(member) for member, _ in self._recruits)

    def _table_of(self, member: Player) -> Floats:
        for recruit, table in self._recruits:
            if recruit is member:
                return table
        raise RuleViolation(f"hand_over takes a member that this team's recruit returned, not {member!r:.80}")


def plays_from_table(agent: Player) -> bool:
    """Whether all of an agent's actions will be drawn from its table."""
    return agent._has_only_tables() if isinstance(agent, Team) else not isinstance(agent, Agent)
