"""What `arena match` prints."""

import textwrap
from math import isnan
from typing import TYPE_CHECKING, Any

from arena.ranking.figures import FIGURES
from arena.record import CURVES, Record
from arena.text import printable
from arena.views.explanation import explanation_record, explanation_view
from arena.views.terminal import open_console
from arena.views.wording import count, number

if TYPE_CHECKING:
    from arena.match.ledger import Moment
    from arena.match.outcome import Outcome

_FIELDS = (
    "seat",
    "steps",
    "value",
    "span",
    "round_length",
    *CURVES,
    "episodes",
    "unconverged",
    "seconds",
    "cpu_seconds",
)
_PER_STEP = {  # their names in a game without rounds, and in one with them
    "value": ("value", "value of a round"),
    "average_reward": ("average reward", "reward per round"),
    "exploitability": ("exploitability", "exploitability per round"),
}


def outcome_record(outcome: "Outcome", *, explain: bool = False, pooled: bool = False) -> dict[str, Any]:
    """Every figure, for JSON. A blank one is null."""

    def blanked(figures: dict[str, Any]) -> dict[str, Any]:
        return {name: None if isnan(value) else value for name, value in figures.items()}

    figures = blanked({name: getattr(outcome, name) for name in _FIELDS})
    figures |= {"forecast": outcome.forecast, "forecast_note": outcome.forecast_note}
    figures |= {"events": outcome.events, "metrics": blanked(outcome.metrics)}
    if explain:
        figures |= explanation_record(outcome._explanation.pooled() if pooled else outcome._explanation)
    return figures


def show_outcome(title: str, outcome: "Outcome", record: dict[str, Any], *, is_played: bool = False) -> None:
    """`record` is the outcome's. `is_played` says that the agent was a person."""
    unconverged = f", of which {outcome.unconverged:,} did not converge" if outcome.unconverged else ""
    rounds = ""
    if not isnan(length := outcome.round_length):
        rounds = f" ({outcome.steps / length:,.10g} rounds of {count(round(length, 2), 'step')})"
    shown = {key: FIGURES[key].scale(length) * getattr(outcome, key) for key in _PER_STEP}
    names = {key: pair[bool(rounds)] for key, pair in _PER_STEP.items()}
    rows = {
        names["value"]: f"{shown['value']:z.12g}",
        names["average_reward"]: f"{shown['average_reward']:z.12g}",
        "empirical regret": number(outcome.regret),
        "denoised regret": number(outcome.denoised_regret),
        names["exploitability"]: number(shown["exploitability"]),
        "cpu seconds": number(round(outcome.cpu_seconds, 4)),
        "episodes": f"{outcome.episodes:,}{unconverged}" if outcome.episodes else "",
    } | {name: number(value) for name, value in (outcome.events | outcome.metrics).items()}
    print(printable(f"{title}: {count(outcome.steps, 'step')}{rounds} in seat {outcome.seat}, {outcome.seconds:.2f} s"))
    width = max(len(name) for name, text in rows.items() if text)
    for name, text in rows.items():
        if text:
            print(printable(f"  {name:{width}}  {text}"))
    if outcome.forecast and not is_played:
        note = printable(f"The agent's regret may be understated. {outcome.forecast_note}")
        print(textwrap.fill(note, 80))
    if "states" in record:
        console = open_console()
        with console.capture() as drawn:
            console.print("", explanation_view(record))
        print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n")


def stopped(agent: str, moment: "Moment") -> str:
    """For a match whose screen was closed early."""
    regrets = f"a regret of {number(moment.regret, 1e-9)}, or {number(moment.denoised_regret, 1e-9)} denoised"
    return f"Stopped after {count(moment.steps, 'step')}, in which {agent} had {regrets}."


def differs(outcome: "Outcome", stored: Record) -> bool:
    """Whether a replay is another match than the stored one."""
    side = stored.side(outcome.seat)
    return side.final("regret") != outcome.regret or side.final("denoised_regret") != outcome.denoised_regret


def comparison(outcome: "Outcome", stored: Record) -> str:
    """How a replay stands to the stored match."""
    if not stored.curves.names:
        return f"The stored match has the status {stored.status!r}; this replay finished."
    if not differs(outcome, stored):
        return "This is the stored result."
    side = stored.side(outcome.seat)
    name = "regret" if side.final("regret") != outcome.regret else "denoised_regret"
    return (
        f"The stored {name.replace('_', ' ')} is {number(side.final(name))}, so this is another match: the code or a "
        "file has changed, or an agent is not reproducible (see `arena check`)."
    )
