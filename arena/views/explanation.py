"""What `arena match --explain` prints. It is drawn from the JSON, so the viewer can show it without loading numba."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from arena.text import printable
from arena.views.wording import count, number

if TYPE_CHECKING:
    from arena.match.explanation import Explanation

BOARDS = 20  # the worst states, whose boards are in the JSON
_ACTIONS = 5  # shown of one mix
_BAR = 24
_STATE = "State, with its mean mixes"


def explanation_record(explanation: "Explanation") -> dict[str, Any]:
    """For JSON. A state has its own `actions` and `opponent_actions` only where they differ from the game's."""
    game = explanation.game

    def labels(state: int | None) -> dict[str, list[str]]:
        return {
            "actions": [game.action_label(a, state) for a in range(game.n_actions)],
            "opponent_actions": [game.opponent_action_label(b, state) for b in range(game.n_opponent_actions)],
        }

    usual = labels(None)
    details = game.file_details
    has_own = bool(details.own_actions or details.own_opponent_actions)
    states = _rows(explanation.state_columns())
    for place, (row, state) in enumerate(zip(states, explanation.states[explanation.order()].tolist(), strict=True)):
        if has_own or game.ended[state]:
            row |= {key: own for key, own in labels(state).items() if own != usual[key]}
        if place < BOARDS and (board := game.board(state)) is not None:
            row["board"] = board
    return usual | {
        "pooled": explanation.is_pooled,
        "boundary": explanation.boundary,
        "phases": _rows(explanation.phase_columns()),
        "states": states,
    }


def _rows(columns: Mapping[str, Sequence[object]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def explanation_view(record: Mapping[str, Any], most: int = 5) -> RenderableType:
    """The `most` worst states and the phases, from what `--explain --json` prints. It fits any width from 60."""
    states = record["states"]
    zero = 1e-9 * max(abs(state["regret"]) for state in states) + 1e-13 * record["steps"] * abs(record["value"])
    shown = states[:most]
    heading = "Denoised regret by state" + ", with the stages pooled" * record["pooled"]
    parts: list[RenderableType] = [Text(heading, "bold"), _states_table(record, shown, zero)]
    if board := shown[0].get("board"):
        parts += [Text(), Text(f"The state {printable(shown[0]['label'])}", "bold")]
        parts.append(Padding(Text(printable(board, lines=True), no_wrap=True), (0, 0, 0, 2), expand=False))
    return Group(*parts, Text(), Text("Denoised regret by phase", "bold"), _phases_table(record["phases"], zero))


def _table(*headers: str, left: Sequence[str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        is_text = header in left
        table.add_column(header, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold")
    return table


def _states_table(record: Mapping[str, Any], shown: Sequence[Mapping[str, Any]], zero: float) -> Table:
    table = _table(_STATE, "Visits", "Regret", "Share", left=(_STATE,))
    for state in shown:
        own = state.get("actions", record["actions"])
        other = state.get("opponent_actions", record["opponent_actions"])
        mixes = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
        mixes.add_row("  agent", _mix(state["mix"], own))
        mixes.add_row("  maximin", _mix(state["maximin_mix"], own))
        mixes.add_row("  opponent", _mix(state["opponent_mix"], other))
        figures = f"{state['visits']:,}", number(state["regret"], zero), _share([state], zero)
        table.add_row(Group(Text(printable(state["label"]), "bold"), mixes), *figures)
    if rest := record["states"][len(shown) :]:
        visits = sum(state["visits"] for state in rest)
        regret = sum(state["regret"] for state in rest)
        table.add_row(count(len(rest), "other state"), f"{visits:,}", number(regret, zero), _share(rest, zero))
    if abs(record["boundary"]) > zero:
        table.add_row("start and end", "", number(record["boundary"]))
    table.add_row("all", f"{record['steps']:,}", number(record["denoised_regret"], zero), style="bold")
    return table


def _share(states: Sequence[Mapping[str, Any]], zero: float) -> str:
    share = sum(state["share"] for state in states if state["regret"] > zero)
    return f"{share:.0%}" if share else ""


def _mix(mix: Sequence[float], labels: Sequence[str]) -> Text:
    """The likeliest actions, in the game's order."""
    played = [action for action, chance in enumerate(mix) if chance >= 0.005]
    likeliest = sorted(sorted(played, key=lambda action: -mix[action])[:_ACTIONS])
    text = Text(", ").join(
        Text.assemble(printable(labels[action] if action < len(labels) else str(action)), f": {mix[action]:.0%}")
        for action in likeliest
    )
    if (rest := 1 - sum(mix[action] for action in likeliest)) >= 0.02:
        text.append(f"{', ' * bool(likeliest)}others: {rest:.0%}", "dim")
    return text


def _phases_table(phases: Sequence[Mapping[str, Any]], zero: float) -> Table:
    table = _table("Up to step", "Regret", "", "Worst state", left=("", "Worst state"))
    table.columns[2].no_wrap = True
    largest = max(abs(phase["regret"]) for phase in phases)
    for phase in phases:
        regret = phase["regret"]
        bar = ("#" if regret > 0 else "-") * round(_BAR * abs(regret) / largest) if largest > zero else ""
        worst = printable(phase["worst_state"]) if regret > zero else ""
        table.add_row(f"{phase['last_step']:,}", number(regret, zero), Text(bar, "blue"), Text(worst))
    return table
