"""The one table of figures. Screens, charts and exports take each figure's name, unit and direction from here."""

from typing import Literal, NamedTuple

DUALITY_GAP = "duality_gap"  # not stored: the sum of both sides' exploitabilities


class FigureInfo(NamedTuple):
    """What a column of the tables holds."""

    key: str  # the column's name
    header: str  # on screen
    unit: Literal["per match", "per step", "seconds", "none"] = "none"  # as stored
    better: Literal["lower", "higher"] | None = None
    format: Literal["number", "reward", "exponent"] = "number"  # a reward may lie far from zero, for its range
    explanation: str = ""  # "{per}" stands for a step or a round
    full_name: str = ""  # where the header is short for it

    @property
    def name(self) -> str:
        """For the middle of a sentence."""
        return self.full_name or self.header.lower()

    @property
    def title(self) -> str:
        """The name, to begin a sentence or to head a paper's column."""
        return self.name[:1].upper() + self.name[1:]

    def scale(self, round_length: float | None) -> float:
        """What turns the stored figure into the one that is shown: a game with rounds is shown per round."""
        return round_length if self.unit == "per step" and round_length and round_length > 0 else 1.0

    def shown_unit(self, round_length: float | None) -> str:
        """The words "per step" or "per round", after `scale`. Empty where the header needs no unit."""
        if self.unit != "per step":
            return ""
        return "per round" if round_length and round_length > 0 else "per step"


FIGURES = {
    figure.key: figure
    for figure in (
        FigureInfo(
            "worst_regret",
            "Worst regret",
            "per match",
            "lower",
            explanation="The game's value over a match less what the agent earned, against its worst rival and seat.",
        ),
        FigureInfo(
            "worst_regret_blind",
            "History only",
            "per match",
            "lower",
            explanation="Worst regret against the rivals that see neither the agent's policy nor the game.",
            full_name="history-only regret",
        ),
        FigureInfo(
            "regret",
            "Mean regret",
            "per match",
            "lower",
            explanation="The game's value over a match less what the agent earned, over all its matches. Not denoised.",
            full_name="regret",
        ),
        FigureInfo(
            "denoised_regret",
            "Denoised regret",
            "per match",
            "lower",
            explanation="Regret with the luck of the draws taken out. It has the same expectation.",
        ),
        FigureInfo(
            "average_reward",
            "Earned",
            "per step",
            "higher",
            "reward",
            "The agent's mean reward per {per}, over all rivals. The value is what perfect play is sure to earn.",
            full_name="average reward",
        ),
        FigureInfo(
            "excess_reward",
            "Beyond the value",
            "per step",
            "higher",
            "reward",
            "What the agent earned per {per}, less the value of the game that it played.",
            full_name="reward beyond the value",
        ),
        FigureInfo("value", "Value", "per step", None, "reward", "What perfect play is sure to earn per {per}."),
        FigureInfo(
            "exploitability",
            "Exploitability",
            "per step",
            "lower",
            explanation="What the agent's final policy would lose per {per} to a best response.",
        ),
        FigureInfo(
            DUALITY_GAP,
            "Duality gap",
            "per step",
            "lower",
            explanation="What best responses to both sides' final policies would gain, per {per}. 0 at equilibrium.",
        ),
        FigureInfo(
            "growth",
            "Growth",
            "none",
            "lower",
            "exponent",
            "The power of time that worst regret grows as: 0.5 for √T, and 1 if linear.",
        ),
        FigureInfo(
            "rating",
            "Nash rating",
            "per step",
            "higher",
            explanation="Reward per {per} against the best mix of the ranked agents. 0 is the best.",
            full_name="Nash rating",
        ),
        FigureInfo(
            "cpu_seconds",
            "CPU seconds",
            "seconds",
            "lower",
            explanation="The processor time of the agent's own code in one match, on average.",
            full_name="CPU seconds",
        ),
        FigureInfo("ratio", "Ratio", "none", "lower", explanation="The agent's ranking figure over its baseline's."),
        FigureInfo(
            "exponent",
            "Exponent",
            "none",
            "lower",
            "exponent",
            "The power of the swept parameter that the ranking figure grows as.",
        ),
    )
}


def metric_figure(name: str) -> FigureInfo:
    """A plugin's metric, of whose unit and direction nothing is known."""
    explanation = "A plugin's metric at the horizon, averaged over the agent's matches."
    return FigureInfo(name, name, explanation=explanation, full_name=name)
