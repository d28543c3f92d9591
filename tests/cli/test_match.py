import json

import pandas as pd
import pytest

import arena
from commands import ROOT, arena_command, arena_here, write


def test_a_stored_match_is_replayed_with_its_trace(here):
    write("study/mine.py", "def steps(checkpoint):\n    return checkpoint.step")
    spec = """
        horizon = 300
        seed = 5
        metrics = ["mine.py:steps"]
        games = [{ use = "random", states = 3 }]
        agents = [{ use = "minimax-q", name = "-q, greedy", explore = 0.01 }, "ucsg"]
    """
    arena_command("tournament", write("study/spec.toml", spec))
    row = arena.load("runs/spec").matches.set_index(["repetition", "seat", "agent"]).loc[4, 2, "-q, greedy"]
    options = ["--from", "runs/spec", "--repetition", 4, "--seat", 2, "--json", "--trace", "trace.csv"]
    done = arena_here("match", *options, "--", "random(states=3)", "-q, greedy", "ucsg")
    outcome = json.loads(done.stdout)
    trace = pd.read_csv("trace.csv")
    assert (outcome["regret"], outcome["metrics"]) == (row.regret, {"steps": 300})
    assert "This is the stored result" in done.stderr
    assert list(trace.step) == list(range(1, 301))
    assert 300 * row.value - trace.reward.sum() == pytest.approx(row.regret, abs=1e-9)
    assert 'Did you mean "ucsg"?' in arena_here("match", "--from", "runs/spec", "random", "ucsq", "ucsg", code=2).stderr


def test_a_debugger_stops_inside_the_agent(here):
    source = """
        import arena
        class Mine(arena.Agent):
            def act(self, state):
                secret = 6 * 7
                {}
                return 0
    """
    for line, options, code in [("breakpoint()", [], 0), ("1 / 0", ["--pdb"], 1)]:
        write("mine.py", source.format(line))
        done = arena_command(
            "match", "random", "mine.py:Mine", "uniform", "--horizon", "1e0", *options, input="p secret\nc\n", code=code
        )
        assert "(Pdb) 42" in done.stdout


def test_a_trace_replaces_a_file_only_with_force_and_only_if_the_match_is_played(here):
    game = write("duel.csv", text := "state,action,opponent_action,next_state,probability,reward\n0,0,0,0,1,7\n")
    command = ["match", game, "uniform", "--horizon", 2, "--trace", game]
    assert "Give --force" in arena_here(*command, "uniform", code=2).stderr
    assert "there is no agent" in arena_here(*command, "unicorn", "--force", code=2).stderr
    assert game.read_text() == text
    arena_here(*command, "uniform", "--force")
    assert game.read_text() == "step,state,action,opponent_action,reward,next_state\n1,0,0,0,7.0,0\n2,0,0,0,7.0,0\n"


def test_the_steps_before_a_fault_are_traced(here):
    arena_here("match", "random", f"{ROOT}/tests/bad_agents.py:Mover", "uniform", "--trace", "steps.csv", code=1)
    assert list(pd.read_csv("steps.csv").step) == [1, 2, 3, 4, 5]


def test_a_replay_that_differs_exits_with_1(here):
    source = "import arena\nclass Mine(arena.Agent):\n    def act(self, state):\n        return {}"
    write("edited.py", source.format(0))
    write("spec.toml", 'horizon = 50\nrepetitions = 1\ngames = ["random"]\nagents = ["edited.py:Mine", "uniform"]')
    arena_command("tournament", "spec.toml", "--workers", 1)
    command = ["match", "--from", "runs/spec", "random", "edited.py:Mine", "uniform"]
    write("edited.py", source.format("1 +"))
    assert "cannot be imported" in arena_here(*command, code=1).stderr
    write("edited.py", source.format(1))
    assert "so this is another match" in arena_here(*command, code=1).stderr


def test_exploitability_is_shown_per_round_like_the_figures_beside_it():
    command = ["match", "soccer", "uniform", "uniform", "--horizon", 10]
    assert json.loads(arena_here(*command, "--json").stdout)["exploitability"] == pytest.approx(0.112, abs=5e-4)
    assert "exploitability per round  1.12" in arena_here(*command).stdout


def test_an_explanation_and_its_trace_agree(here):
    command = ["match", "pursuit,deadline=3", "q-learning", "best-response", "--horizon", 300, "--seat", 2]
    record = json.loads(arena_here(*command, "--explain", "--json", "--trace", "steps.csv").stdout)
    states = pd.DataFrame(record["states"]).set_index("label")
    assert states.regret.sum() + record["boundary"] == pytest.approx(record["denoised_regret"])
    by_state = pd.read_csv("steps.csv").groupby("state_label")
    assert by_state.regret.sum().to_dict() == pytest.approx(states.regret.to_dict())
    assert by_state.mix_2.mean().to_dict() == pytest.approx(states.mix.str[2].to_dict())
    assert by_state.opponent_mix_0.mean().to_dict() == pytest.approx(states.opponent_mix.str[0].to_dict())
    said = arena_here(*command, "--pooled").stdout
    assert "with the stages pooled" in said
    assert "at stage" not in said


def test_labels_stay_text_in_an_explanation_and_a_trace(here):
    source = """
        import arena
        def game(rng):
            labels = {"state_labels": ["=[b]\\x1b[2J"], "action_labels": ["[/]", "b"]}
            return arena.Game([[[1.0], [0.0]]], [[[[1]], [[1]]]], **labels)
    """
    write("labelled.py", source)
    said = arena_here(
        "match", "labelled.py:game", "uniform", "uniform", "--explain", "--horizon", 8, "--trace", "t.csv"
    )
    assert r"=[b]\x1b[2J" in said.stdout
    assert "[/]: 50%, b: 50%" in said.stdout
    assert set(pd.read_csv("t.csv").state_label) == {r"'=[b]\x1b[2J"}


def test_a_forecast_that_fell_short_is_explained():
    said = arena_here("match", "random", f"{ROOT}/tests/learners.py:ThompsonHolds", "shadow", "--horizon", 500).stdout
    assert "may be understated. Its stand-in lost track of it" in said
