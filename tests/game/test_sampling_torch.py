import pytest

import arena

torch = pytest.importorskip("torch")


def test_pytorch_s_generator_counts_as_a_global_one():
    def coin(**options):
        return arena.game_from_rules(
            0, lambda *_: arena.Transition(0, float(torch.rand(()) < 0.5)), actions=[0], **options
        )

    with pytest.raises(arena.InputError, match="the rule draws"):
        coin()
    first = coin(samples=400)
    torch.rand(())
    assert coin(samples=400).fingerprint == first.fingerprint
    assert first.rewards.item() == pytest.approx(0.5, abs=0.1)
