"""The learners under clocks and feedback, and those that are made for rounds."""

from collections import Counter

import numpy as np
import pytest

import arena
from arena_agents import PsrlZsg
from matches import BIASED, BIASED_MIX, ending_game, matrix, noting_plans, play, small_game, traced

PLANNERS = ["psrl-zsg,patience=0.02", "ucsg,width=0.2", "bayes-ucsg,patience=0.02", "r-max,known=60,discount=0.999"]
LEARNERS = [
    *PLANNERS,
    "opportunist",
    "donq",
    "optimistic-vi",
    "minimax-q",
    "q-learning",
    "wolf-phc",
    "fictitious-play",
    "v-learning",
    "advantage-exp3",
]
CLOCKS = [{"deadline": 3}, {"discount": 0.7}]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("clock", CLOCKS, ids=str)
@pytest.mark.parametrize(("feedback", "noise"), [("full", None), ("bandit", 0.2), ("uninformed", "bernoulli")])
def test_it_learns_to_wait_for_the_larger_prize_only_while_there_is_time(learner, clock, feedback, noise):
    # Action 0 takes 0.35 and ends the round. Action 1 takes nothing, and leads to a state that pays 1 and ends it.
    rewards = np.zeros((2, 2, 2))
    transitions = np.zeros((2, 2, 2, 2))
    end = np.ones((2, 2, 2))
    rewards[0, 0] = 0.35
    rewards[1] = 1.0
    transitions[0, 1, :, 1] = 1.0
    end[0, 1] = 0.0
    short = {"deadline": 1} if "deadline" in clock else {"discount": 0.2}
    for rule, best in ((clock, 1), (short, 0)):
        game = arena.Game(rewards, transitions, end=end, noise=noise, reward_range=(0, 1), **rule)
        horizon = 200_000 if learner in ("v-learning", "advantage-exp3") else 12_000
        outcome = play(game, learner, "uniform", horizon, feedback=feedback)
        assert outcome.agent.final_policy()[0, best] > 0.8
        assert outcome.unconverged == 0


@pytest.mark.parametrize("learner", [*PLANNERS, "optimistic-vi"])
def test_a_planner_spends_no_samples_on_a_last_stage_whose_rewards_it_knows(learner):
    assert play(matrix(BIASED).with_protocol(deadline=1), learner, "best-response", 50).denoised_regret < 1e-6


@pytest.mark.parametrize(
    "learner", [*PLANNERS, "opportunist", "optimistic-vi", "donq", "minimax-q,explore=1,rate_power=0.8"]
)
@pytest.mark.parametrize("clock", CLOCKS, ids=str)
def test_it_becomes_safe_from_noisy_rewards(learner, clock):
    game = ending_game().with_protocol(noise=0.1, **clock)
    opponent = "uniform" if learner.startswith(("psrl", "minimax", "r-max")) else "best-response"
    policy = play(game, learner.replace("=60", "=400"), opponent, 50_000, feedback="bandit").agent.final_policy()
    value = arena.solve(game).value
    uniform = arena.testing.seat(game).uniform_policy
    lost, at_first = (value + arena.best_response(game.mirror(), table).value for table in (policy, uniform))
    assert lost < 0.15 * at_first


def round_values(game):
    """Backward induction, or Shapley's iteration, on the game that is played."""
    stop = (game.stage == game.deadline - 1) if game.deadline else np.full(game.n_states, 1 - game.discount)
    values = np.zeros(game.n_states)
    for _ in range(80):
        q = game.rewards + game.transitions @ values - stop[:, None, None] * (game.start @ values)
        values = np.array(
            [
                arena.solve_matrix(m[np.ix_(a, b)]).value
                for m, a, b in zip(q, game.legal, game.opponent_legal, strict=True)
            ]
        )
    return values


@pytest.mark.parametrize("clock", CLOCKS, ids=str)
def test_minimax_q_learns_the_return_of_a_round_by_default(clock):
    game = ending_game().with_protocol(**clock)
    agent = play(game, "minimax-q,explore=1,rate_power=0.8", "uniform", 10**6).agent
    assert agent.table.values * game.reward_range[1] == pytest.approx(round_values(game), abs=0.01)


def test_a_discount_that_is_set_ignores_the_clock():
    agent = play(matrix([[0], [1]]).with_protocol(discount=0.5), "q-learning,discount=0.8", "uniform", 5000).agent
    assert agent.table.values == pytest.approx(1 / (1 - 0.8))


@pytest.mark.parametrize(
    "learner", ["optimistic-vi", "v-learning", "ogda", "gradient-play", "minimax-q,criterion=round"]
)
def test_a_learner_that_needs_a_clock_is_refused_without_one(learner):
    with pytest.raises(arena.InputError, match="Give the game a deadline or a discount"):
        play(small_game(), learner, "uniform", 10)


@pytest.mark.parametrize(("given", "c", "delta"), [("", 0.25 / 3**0.5, 0.05), (",bonus=0.02,delta=0.5", 0.02, 0.5)])
def test_optimistic_vi_follows_its_stated_rule(given, c, delta):
    game = small_game().with_protocol(deadline=3, noise="bernoulli")
    outcome, steps = traced(game, f"optimistic-vi{given}", "uniform", 3000, feedback="bandit")
    n = np.zeros(game.rewards.shape)
    paid = np.zeros(game.rewards.shape)
    moves = np.zeros(game.transitions.shape)
    for step in steps:
        n[step[:3]] += 1
        paid[step[:3]] += step.reward
        moves[(*step[:3], step.next_state)] += not step.done
    left = (3 - game.stage)[:, None, None]
    values = np.zeros(game.n_states)
    iota = np.log(n.size * 3000 / delta)
    for _ in range(3):
        q = (paid + moves @ values) / np.maximum(n, 1) + c * 3 * np.sqrt(iota / np.maximum(n, 1))
        q = np.where(n > 0, np.minimum(left, q), left)
        values = np.array([arena.solve_matrix(stage).value for stage in q])
    assert outcome.agent.memory.q == pytest.approx(q)
    assert 0 < (q == left).sum() < q.size / 2


def test_patience_makes_optimistic_vi_plan_less_often():
    game = small_game().with_protocol(deadline=3)
    plans = [play(game, f"optimistic-vi,patience={share}", "uniform", 300).agent.memory.steps[1] for share in (0, 1)]
    assert plans == [300, 192]


@pytest.mark.parametrize(
    ("given", "c", "rate", "delta"),
    [("", 0.003, 1, 0.05), (",bonus=0.05,rate=4,delta=0.5", 0.05, 4, 0.5), (",recency=9", 0.003, 1, 0.05)],
)
def test_v_learning_follows_its_stated_rule_in_the_papers_form_with_growing_weights(given, c, rate, delta):
    game = small_game().with_protocol(deadline=3)
    h = 3
    m = 3
    outcome, steps = traced(game, f"v-learning{given}", "uniform", 600, feedback="uninformed")
    recency, factor = (9, 9) if "recency" in given else (h, 1)
    left = 3.0 - game.stage
    iota = np.log(game.n_states * m * 600 / delta)
    visits = Counter()
    estimates = left.copy()
    policy = np.full((game.n_states, m), 1 / m)
    sums = np.zeros((game.n_states, m))
    kept = np.ones(game.n_states)
    for step in steps:
        s = step.state
        a = step.action
        visits[s] += 1
        alpha = (recency + 1) / (recency + visits[s])
        eta = np.sqrt(factor * h * np.log(m) / (m * visits[s]))
        earned = step.reward + (0 if step.done else np.minimum(left, estimates)[step.next_state])
        estimates[s] = (1 - alpha) * estimates[s] + alpha * (earned + c * np.sqrt(factor * h**3 * m * iota / visits[s]))
        kept[s] *= 1 - alpha if visits[s] > 1 else 1
        weight = alpha / kept[s]
        sums[s, a] += weight * (h - earned) / h / (policy[s, a] + eta)
        policy[s] = np.exp(-rate * eta / weight * sums[s]) / np.exp(-rate * eta / weight * sums[s]).sum()
    assert outcome.agent.policy == pytest.approx(policy)
    assert outcome.agent.memory.estimates == pytest.approx(estimates)


def project(point):
    """On the simplex, by sorting."""
    falling = np.sort(point)[::-1]
    return np.maximum(point - ((falling.cumsum() - 1) / np.arange(1, len(point) + 1)).max(), 0)


@pytest.mark.parametrize(("learner", "second_step"), [("ogda", 0.25), ("gradient-play", 0.0)])
def test_gradient_learners_follow_their_stated_rule_and_move_at_once_in_self_play(learner, second_step):
    base = small_game()
    sides = [(side.rewards - side.reward_range[0], side.transitions) for side in (base, base.mirror())]
    policies = [np.full((4, n), 1 / n) for n in (3, 2)]
    anchors = list(policies)
    values = [np.zeros(4), np.zeros(4)]
    for t in range(1, 30):
        for i, (x, y) in enumerate([policies[:], policies[::-1]]):
            gradient = np.einsum("sab,sb->sa", sides[i][0] + 0.8 * sides[i][1] @ values[i], y)
            values[i] = values[i] + 11 / (10 + t) * ((x * gradient).sum(axis=1) - values[i])
            anchors[i] = np.array([project(row) for row in anchors[i] + 0.25 * gradient])
            policies[i] = np.array([project(row) for row in anchors[i] + second_step * gradient])
    agent = play(base.with_protocol(discount=0.8), learner, learner, 30).agent
    assert (agent.policy, agent.memory.values) == (pytest.approx(policies[0]), pytest.approx(values[0]))


def test_ogda_converges_in_self_play_and_gradient_play_does_not():
    assert play(matrix(BIASED), "ogda", "ogda", 3000).agent.policy[0] == pytest.approx(BIASED_MIX, abs=1e-6)
    assert play(matrix(BIASED), "gradient-play", "gradient-play", 3000).exploitability > 0.1
    assert play(ending_game().with_protocol(deadline=3), "ogda,rate=0.5", "ogda,rate=0.5", 5000).exploitability < 1e-4


@pytest.mark.parametrize("planner", ["psrl-zsg", "ucsg", "bayes-ucsg", "r-max,known=20"])
def test_a_longer_deadline_brings_no_more_plans(planner):
    short, long = (play(small_game().with_protocol(deadline=h), planner, "uniform", 2000).episodes for h in (5, 200))
    assert long <= 1.25 * short


@pytest.mark.parametrize("seat", [1, 2])
def test_psrl_zsg_ends_an_episode_when_the_visits_over_all_stages_have_doubled(seat):
    game = small_game().with_protocol(deadline=7)
    outcome, steps = traced(game, noting_plans(PsrlZsg), "uniform", 600, seat=seat)
    visits = Counter()
    at_plan = Counter()
    starts = [0]
    length = 1
    for t, step in enumerate(steps[:-1], 1):
        entry = game.base_state[step.state], step.action, step.opponent_action
        visits[entry] += 1
        if visits[entry] > 2 * at_plan[entry] or t - starts[-1] > length:
            length = t - starts[-1]
            starts.append(t)
            at_plan = visits.copy()
    assert outcome.agent.planned == starts


def test_a_stand_in_keeps_to_pooled_limits_too():
    game = small_game().with_protocol(deadline=7)
    spied, shadowed = (play(game, "ucsg", opponent, 2000).denoised_regret for opponent in ("spy", "shadow"))
    assert shadowed == pytest.approx(spied)
