"""The stopping rule of `max_repetitions`: which batches of repetitions are played, and so which of them count.

Each decision depends only on the batches before it, so neither workers nor interruptions can change it.
"""

from collections.abc import Iterator

from arena.ranking.scores import GameScores, Regret, ScoreTable
from arena.ranking.standings import Standings
from arena.store.database import Snapshot
from arena.store.manifest import RankingFigure, ScheduledMatch


def batches(scores: ScoreTable) -> Iterator[list[ScheduledMatch]]:
    """The matches to play, a batch at a time. Add each batch's records to `scores` before taking the next."""
    begun = [0] * len(scores.games)
    while begun != scores.repetitions:
        yield [match for match in scores.manifest.schedule(scores.repetitions) if match.repetition >= begun[match.game]]
        begun = scores.repetitions
        for game in scores.games:
            game.repetitions = wanted_repetitions(game)


def wanted_repetitions(game: GameScores) -> int:
    """More than so far if those are all played, and some ranked agents are not yet told apart."""
    later = [size for size in game.manifest.stopping_points if size > game.repetitions]
    if not later or not game.all_played:
        return game.repetitions
    as_played = Standings(game, "denoised", game.manifest.ranking_figure)  # whatever a reader has chosen
    return game.repetitions if as_played.settled else later[0]


def read_scores(snapshot: Snapshot, regret: Regret = "denoised", rank_by: RankingFigure | None = None) -> ScoreTable:
    """The scores of a stored run. Repetitions beyond the rule's stop do not count, even if they are stored."""
    scores = ScoreTable(snapshot.manifest, regret, rank_by)
    for batch in batches(scores):
        for scheduled, record in snapshot.records(batch):
            scores.add(scheduled, record)
    return scores
