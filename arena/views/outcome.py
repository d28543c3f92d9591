"""What `arena match` prints."""

import textwrap
from math import isnan
from typing import TYPE_CHECKING, Any

from arena.ranking.figures import FIGURES
from arena.record import CURVES, Record
from arena.text import printable
from arena.views.wording import count, number

if TYPE_CHECKING:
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


def outcome_record(outcome: "Outcome") -> dict[str, Any]:
    """Every figure, for JSON. A blank one is null."""

    def blanked(figures: dict[str, Any]) -> dict[str, Any]:
        return {name: None if isnan(value) else value for name, value in figures.items()}

    figures = blanked({name: getattr(outcome, name) for name in _FIELDS})
    figures |= {"forecast": outcome.forecast, "forecast_note": outcome.forecast_note}
    return figures | {"events": outcome.events, "metrics": blanked(outcome.metrics)}


def show_outcome(title: str, outcome: "Outcome") -> None:
    unconverged = f", of which {outcome.unconverged:,} did not converge" if outcome.unconverged else ""
    length, rounds = 1.0, ""
    names = ("value", "average reward")
    if not isnan(outcome.round_length):
        length, names = outcome.round_length, ("value of a round", "reward per round")
        rounds = f" ({outcome.steps / length:,.10g} rounds of {count(round(length, 2), 'step')})"
    rows = {
        names[0]: f"{length * outcome.value:z.12g}",
        names[1]: f"{length * outcome.average_reward:z.12g}",
        "empirical regret": number(outcome.regret),
        "denoised regret": number(outcome.denoised_regret),
        "exploitability": number(FIGURES["exploitability"].scale(outcome.round_length) * outcome.exploitability),
        "cpu seconds": number(round(outcome.cpu_seconds, 4)),
        "episodes": f"{outcome.episodes:,}{unconverged}" if outcome.episodes else "",
    } | {name: number(value) for name, value in (outcome.events | outcome.metrics).items()}
    print(printable(f"{title}: {count(outcome.steps, 'step')}{rounds} in seat {outcome.seat}, {outcome.seconds:.2f} s"))
    width = max(map(len, rows))
    for name, text in rows.items():
        if text:
            print(printable(f"  {name:{width}}  {text}"))
    if outcome.forecast:
        print(
            printable(textwrap.fill(f"The agent's regret may be understated. {outcome.forecast_note}", 80), lines=True)
        )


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
