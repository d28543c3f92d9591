"""A Game as a PettingZoo ParallelEnv."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

from arena.arrays import Mask
from arena.errors import InputError
from arena.game.model import Game

AGENTS = ("player_0", "player_1")

Infos = dict[str, dict[str, Any]]


class _Actions(Discrete[np.int64]):
    """All of a player's actions, of which `sample` draws a legal one unless it is given a mask."""

    def __init__(self, legal: Mask) -> None:
        super().__init__(len(legal))
        self.legal = legal

    def sample(self, mask: Any = None, *others: Any, **named: Any) -> np.int64:
        if mask is None and not any(option is not None for option in (*others, *named.values())):
            mask = self.legal.astype(np.int8)
        return super().sample(mask, *others, **named)


class GameEnv(ParallelEnv):  # type: ignore[misc]
    """Both agents observe the state's number, and find their legal actions in `info["action_mask"]`.

    `player_0` is the first seat. An episode terminates with its round, at an END or when the clock runs out.
    Otherwise it is truncated after `max_cycles` steps.
    """

    def __init__(self, game: Game, max_cycles: int) -> None:
        if not max_cycles >= 1:
            raise InputError(f"max_cycles must be at least 1, not {max_cycles}")
        self.game = game
        self.max_cycles = max_cycles
        self.metadata = {"name": game.name or "arena_game", "render_modes": ["ansi"]}
        self.render_mode = "ansi"
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self._legal = dict(zip(AGENTS, (game.legal, game.opponent_legal), strict=True))
        self.state_space: Discrete[np.int64] = Discrete(game.n_states)
        self.observation_spaces: dict[str, Discrete[np.int64]] = {agent: Discrete(game.n_states) for agent in AGENTS}
        self.action_spaces = {agent: _Actions(legal[0]) for agent, legal in self._legal.items()}
        self._outcomes = game.outcomes(as_they_fall=False)
        self.np_random = np.random.default_rng()
        self._state = self._steps = 0

    def observation_space(self, agent: str) -> Discrete[np.int64]:
        """The states."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete[np.int64]:
        """All of the agent's actions, legal or not."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: object = None) -> tuple[dict[str, np.int64], Infos]:
        """Draw the first state."""
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        self.agents = list(AGENTS)
        self._steps = 0
        self._enter(int(self.np_random.choice(self.game.n_states, p=self.game.start)))
        return dict.fromkeys(AGENTS, self.state()), self._infos()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, np.int64], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play one joint action."""
        if not self.agents:
            raise InputError("no episode is under way. Call reset()")
        a, b = (self._action(agent, actions.get(agent)) for agent in AGENTS)
        reward = float(self.game.rewards[self._state, a, b])
        row = (self._state * self.game.n_actions + a) * self.game.n_opponent_actions + b
        starts, states, weights, _, done = self._outcomes
        outcome = starts[row] + self.np_random.choice(
            starts[row + 1] - starts[row], p=weights[starts[row] : starts[row + 1]]
        )
        self._enter(int(states[outcome]))
        self._steps += 1
        terminated = bool(done[outcome] or self.game.ended[self._state])
        truncated = not terminated and self._steps >= self.max_cycles
        if terminated or truncated:
            self.agents = []
        return (
            dict.fromkeys(AGENTS, self.state()),
            dict(zip(AGENTS, (reward, 0.0 - reward), strict=True)),
            dict.fromkeys(AGENTS, terminated),
            dict.fromkeys(AGENTS, truncated),
            self._infos(),
        )

    def state(self) -> np.int64:
        """The state's number."""
        return np.int64(self._state)

    def render(self) -> str:
        """The game's board, or else the state's label."""
        return self.game.board(self._state) or self.game.state_label(self._state)

    def _enter(self, state: int) -> None:
        self._state = state
        for agent, space in self.action_spaces.items():
            space.legal = self._legal[agent][state]

    def _infos(self) -> Infos:
        return {agent: {"action_mask": legal[self._state].astype(np.int8)} for agent, legal in self._legal.items()}

    def _action(self, agent: str, action: Any) -> int:
        legal = np.flatnonzero(self._legal[agent][self._state]).tolist()
        if np.ndim(action) != 0 or action not in legal:
            state = self.game.state_label(self._state)
            raise InputError(f"{agent} played {action!r} in state {state}, where the legal actions are {legal}")
        return int(action)
