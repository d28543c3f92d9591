"""Turns a stand-in's samples into a forecast of the real agent's mix, and judges how good that was.

A few samples say little about a mix that is near even. So the forecast is a weighted sum of several predictors, with
the weights that have fitted the real actions best by least squares.
"""

from ctypes import Structure, c_double, c_int64
from math import sqrt
from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Ints, Mask
from arena.compiled.compact import compact, subroutine
from arena.limits import check_memory
from arena.match.seat import Step
from arena.match.state import Records, as_records
from arena.record import LOST, SAMPLED

KEEPS = (0.5, 0.8, 0.95, 0.998)  # at each visit to a state, the traces of the past keep these shares
N_TRACES = len(KEEPS)
# The predictors. Each of the last three kinds has one for each of KEEPS.
FRESH = 0  # this step's samples
BY_CHOICE = 1  # the real actions after the same likeliest sample
SAMPLES = 2  # the recent samples
ACTIONS = SAMPLES + N_TRACES  # the recent real actions
REWARDED = ACTIONS + N_TRACES  # the same, weighted by their rewards, which most learners follow
N_PREDICTORS = REWARDED + N_TRACES

MOST_RETRIES = 6.0  # the weight of one step's further samples, at most
FIT_KEEP = 1 - 1 / 5000  # of the fit, at each step
PRIOR = 3.0  # in steps; it draws the weights toward trusting the samples

NEAR_EVEN = 0.3  # two samples differ in a larger share of the steps than this
ASTRAY = 0.02  # the excess of their agreement over that with the real action, at which the stand-in counts as lost

REMEDY = "Return the probabilities of the actions from `act`, and the forecast is exact."


class Quality(NamedTuple):
    """A side's entries in `Record.forecasts` and `Record.forecast_notes`."""

    mark: str = ""
    note: str = ""


class Totals(Structure):
    _fields_ = (
        ("steps", c_int64),  # that had samples
        ("agreements", c_double),  # between the first two samples
        ("excess", c_double),  # of that over their agreement with the real action
        ("excess_squares", c_double),
        ("mean_reward", c_double),
        ("mean_deviation", c_double),  # of the rewards
        ("likeliest", c_int64),  # among this step's samples
    )


class Forecast(NamedTuple):
    samples: Floats  # by action: this step's, from before the real action is known
    retries: Floats  # those from after it
    pair: Ints  # the first two samples
    legal: Mask
    table: Floats  # where the forecast is shown
    traces: Floats  # [s, predictor − SAMPLES, a]
    by_choice: Floats  # [s, likeliest sample, a]
    predictors: Floats  # [predictor, a]: this step's, less their mean
    products: Floats  # [predictor, predictor]: the normal equations, with their right side as a last column
    weights: Floats
    totals: Records


def check_room(legal: Mask) -> None:
    check_memory(8 * legal.size * (legal.shape[1] + N_PREDICTORS), "the forecast of an Agent")


def new_forecast(legal: Mask, table: Floats) -> Forecast:
    n_states, n_actions = legal.shape
    weights = np.zeros(N_PREDICTORS)
    weights[FRESH] = weights[SAMPLES] = 0.5
    return Forecast(
        samples=np.zeros(n_actions),
        retries=np.zeros(n_actions),
        pair=np.zeros(2, np.int64),
        legal=legal,
        table=table,
        traces=np.zeros((n_states, N_PREDICTORS - SAMPLES, n_actions)),
        by_choice=np.zeros((n_states, n_actions, n_actions)),
        predictors=np.zeros((N_PREDICTORS, n_actions)),
        products=PRIOR * np.column_stack([np.eye(N_PREDICTORS), weights]),
        weights=weights,
        totals=as_records(Totals()),
    )


@compact
def predict(m: Forecast, s: int) -> None:
    """Write the forecast into the table's row, if this step has samples."""
    table = m.table
    n_actions = len(m.samples)
    likeliest = 0
    for a in range(n_actions):
        likeliest = a if m.samples[a] > m.samples[likeliest] else likeliest
    if not m.samples[likeliest]:
        return
    m.totals[0].likeliest = likeliest
    for a in range(n_actions):
        m.predictors[FRESH, a] = m.samples[a]
        m.predictors[BY_CHOICE, a] = m.by_choice[s, likeliest, a] + (a == likeliest)
        for k in range(SAMPLES, N_PREDICTORS):
            m.predictors[k, a] = m.traces[s, k - SAMPLES, a] + (m.samples[a] if k < ACTIONS else 0.0)
    n_legal = 0
    for a in range(n_actions):
        n_legal += m.legal[s, a]
        table[s, a] = 0.0
    for k in range(N_PREDICTORS):
        total = 0.0
        for a in range(n_actions):
            total += m.predictors[k, a] * m.legal[s, a]
        scale = 1 / total if k < ACTIONS and total else 1.0
        for a in range(n_actions):
            m.predictors[k, a] = scale * (m.predictors[k, a] - total / n_legal) * m.legal[s, a]
            table[s, a] += m.weights[k] * m.predictors[k, a]
    total = 0.0
    for a in range(n_actions):
        table[s, a] = max(table[s, a] + m.legal[s, a] / n_legal, 0.0)
        total += table[s, a]
    for a in range(n_actions):
        table[s, a] /= total


@compact
def learn(m: Forecast, step: Step) -> None:
    """Take in the real action of a step, and clear its samples."""
    n_samples = 0.0
    n_retries = 0.0
    for a in range(len(m.samples)):
        n_samples += m.samples[a]
        n_retries += m.retries[a]
    if n_samples:
        _judge(m, step.action)
        _fit(m, step.action)
        _trace(m, step, MOST_RETRIES / max(n_retries, MOST_RETRIES))
    for a in range(len(m.samples)):
        m.samples[a] = 0.0
        m.retries[a] = 0.0


@subroutine
def _judge(m: Forecast, action: int) -> None:
    """If the stand-in is true to the agent, the real action is just one more sample."""
    totals = m.totals[0]
    agrees = 1.0 * (m.pair[0] == m.pair[1])
    excess = agrees - 0.5 * (m.pair[0] == action) - 0.5 * (m.pair[1] == action)
    totals.steps += 1
    totals.agreements += agrees
    totals.excess += excess
    totals.excess_squares += excess * excess


@subroutine
def _fit(m: Forecast, action: int) -> None:
    """Add a step to the normal equations, and make one Gauss-Seidel sweep."""
    for j in range(N_PREDICTORS):
        rest = m.products[j, N_PREDICTORS] = FIT_KEEP * m.products[j, N_PREDICTORS] + m.predictors[j, action]
        for k in range(N_PREDICTORS):
            product = FIT_KEEP * m.products[j, k] + (j == k) * (1 - FIT_KEEP) * PRIOR + 1e-100  # never subnormal
            for a in range(len(m.samples)):
                product += m.predictors[j, a] * m.predictors[k, a]
            m.products[j, k] = product
            rest -= product * m.weights[k]
        m.weights[j] += rest / m.products[j, j]


@subroutine
def _trace(m: Forecast, step: Step, retry_weight: float) -> None:
    totals = m.totals[0]
    s = step.state
    rate = max(1 / totals.steps, 0.01)
    totals.mean_reward += rate * (step.reward - totals.mean_reward)
    totals.mean_deviation += rate * (abs(step.reward - totals.mean_reward) - totals.mean_deviation)
    advantage = (step.reward - totals.mean_reward) / totals.mean_deviation if totals.mean_deviation > 1e-100 else 0.0
    advantage = min(max(advantage, -3.0), 3.0)
    for a in range(len(m.samples)):
        is_real = 1.0 * (a == step.action)
        seen = m.samples[a] + retry_weight * m.retries[a] + is_real
        m.by_choice[s, totals.likeliest, a] = 0.98 * m.by_choice[s, totals.likeliest, a] + is_real + 1e-100
        for k in range(N_TRACES):
            keep = KEEPS[k]
            m.traces[s, k, a] = keep * (m.traces[s, k, a] + seen) + 1e-100
            m.traces[s, N_TRACES + k, a] = keep * m.traces[s, N_TRACES + k, a] + (1 - keep) * is_real + 1e-100
            rewarded = (1 - keep) * is_real * advantage
            m.traces[s, 2 * N_TRACES + k, a] = keep * m.traces[s, 2 * N_TRACES + k, a] + rewarded + 1e-100


def quality(forecast: Forecast, steps: int, misses: int) -> Quality:
    """In so many `steps`, `misses` counts the real actions that the stand-in could not be brought to choose."""
    totals = forecast.totals[0]
    noise = sqrt(totals["excess_squares"])
    if totals["excess"] > max(ASTRAY * steps, 3.5 * noise) or misses > max(ASTRAY * steps, 2):
        return Quality(
            LOST,
            "Its stand-in lost track of it, as its choices depend on earlier private draws, such as random weights, "
            f"a sample that it holds or a replay buffer's batches. {REMEDY}",
        )
    if totals["steps"] - totals["agreements"] > NEAR_EVEN * steps:
        return Quality(
            SAMPLED,
            f"Its mix is near even and was forecast from samples, which is weaker than reading a table. {REMEDY}",
        )
    if totals["steps"]:
        return Quality("", f"It seldom varies, so samples of its choices come close to its mix. {REMEDY}")
    return Quality()
