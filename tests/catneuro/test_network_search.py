import json
import math
import random

import numpy as np
import pytest
import torch
from torch import nn

from catneuro import CATNeuroError, NetworkSearch

pytestmark = pytest.mark.usefixtures("one_torch_thread")


class Wave(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.linear = nn.Linear(in_shape[-1], width)

    def forward(self, x):
        return torch.sin(3 * self.linear(x))


def made_up_loss(candidate):
    """Negative, and lowest for 150 weights in five linear layers."""
    layers = sum(op.kind == "linear" for op in candidate.network.ops)
    return abs(math.log(candidate.weights / 150)) + abs(layers - 5) / 3 - 10


def run(search, count):
    candidates = []
    for _ in range(count):
        candidates.append(search.ask())
        search.tell(candidates[-1], made_up_loss(candidates[-1]))
    return candidates


def test_a_plain_loop_improves_within_the_limit_and_without_repeats():
    search = NetworkSearch((3,), 1, max_weights=400)
    candidates = run(search, 40)
    losses = [each.loss for each in candidates]
    assert np.median(losses[-15:]) < np.median(losses[:8]) - 0.4
    assert [each.number for each in candidates] == list(range(40))
    assert max(each.weights for each in candidates) <= 400
    assert len({each.network.structure for each in candidates}) == 40
    assert search.best == search.front[0] == candidates[np.argmin(losses)]
    assert search.best.loss == min(losses)
    sizes = [each.weights for each in search.front]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] == min(each.weights for each in candidates)


@pytest.mark.parametrize("shape", [(3,), (2, 5), (1, 4, 4)])
def test_modules_are_fresh_and_fit_the_shapes(shape):
    search = NetworkSearch(shape, 2, layers=[Wave], max_weights=400)
    kinds = set()
    for candidate in run(search, 10):
        module = candidate.module()
        kinds |= {type(each) for each in module.modules()}
        x = torch.ones(1, *shape)
        before = module(x)
        assert before.shape == (1, 2)
        assert sum(each.numel() for each in module.parameters()) == candidate.weights
        before.sum().backward()
        torch.optim.SGD(module.parameters(), 0.1).step()
        assert not torch.equal(module(x), before)
        assert torch.equal(candidate.module()(x), before)
    assert Wave in kinds


def test_a_loaded_search_goes_on_as_the_unbroken_one(tmp_path):
    unbroken = NetworkSearch((3,), 1, max_weights=400, seed=3)
    run(unbroken, 11)
    held = [unbroken.ask() for _ in range(12)]
    unbroken.tell(held.pop(4), None)
    unbroken.save(tmp_path / "search.json")
    loaded = NetworkSearch.load(tmp_path / "search.json")
    assert loaded.outstanding == held
    for candidate in reversed(held):
        unbroken.tell(candidate, made_up_loss(candidate))
    for candidate in [held[0], *loaded.outstanding[1:]]:
        loaded.tell(candidate, made_up_loss(candidate))
    assert run(loaded, 10) == run(unbroken, 10)
    assert loaded.front == unbroken.front


def test_a_layer_that_cannot_be_imported_is_given_again(tmp_path):
    path = tmp_path / "search.json"
    search = NetworkSearch((3,), 1, layers=[Wave])
    asked = [search.ask() for _ in range(8)]
    search.save(path)
    path.write_text(path.read_text().replace(f"{__name__}:Wave", "moved_away:Wave"))
    with pytest.raises(CATNeuroError, match=r"layers=\[Wave\]"):
        NetworkSearch.load(path)
    loaded = NetworkSearch.load(path, layers=[Wave])
    modules = [str(each.module()) for each in loaded.outstanding]
    assert modules == [str(each.module()) for each in asked]
    assert "Wave" in "".join(modules)


def test_a_loss_may_be_a_tensor_or_a_failure_but_not_a_list():
    search = NetworkSearch(3, 1)
    for failure in (None, math.nan, torch.tensor(math.inf)):
        search.tell(search.ask(), failure)
    assert search.front == search.outstanding == []
    with pytest.raises(CATNeuroError, match="No candidate has a loss"):
        search.best  # noqa: B018
    candidate = search.ask()
    for wrong in ("0.5", [1.0], torch.ones(2)):
        with pytest.raises(CATNeuroError, match="one number"):
            search.tell(candidate, wrong)
    search.tell(candidate, torch.tensor(-2.0, requires_grad=True))
    search.tell(search.ask(), np.float32(-1.5))
    assert (search.best, search.best.loss) == (candidate, -2.0)


def test_a_second_result_and_a_strangers_candidate_are_refused():
    search = NetworkSearch((3,), 1)
    candidate = search.ask()
    for stranger in (NetworkSearch((3,), 1).ask(), 0):
        with pytest.raises(CATNeuroError, match="did not hand out"):
            search.tell(stranger, 0.0)
    search.tell(candidate, 1.0)
    with pytest.raises(CATNeuroError, match="already has a result"):
        search.tell(candidate, 0.0)
    assert search.best.loss == candidate.loss == 1.0


def test_a_tight_limit_is_kept():
    search = NetworkSearch((3,), 1, max_weights=7)
    assert max(each.weights for each in run(search, 6)) <= 7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"max_weights": 3}, "No network fits in max_weights=3"),
        ({"input_shape": (0,)}, "input_shape"),
        ({"outputs": 0}, "outputs"),
        ({"seed": -1}, "seed"),
        ({"settings": {"populaton": 8}}, "populaton"),
        ({"layers": [int]}, "nn.Module"),
    ],
    ids=str,
)
def test_bad_arguments_are_refused_at_once(arguments, cause):
    with pytest.raises(CATNeuroError, match=cause):
        NetworkSearch(**{"input_shape": (3,), "outputs": 1} | arguments)


def test_a_missing_foreign_or_newer_file_is_refused(tmp_path):
    path = tmp_path / "search.json"
    with pytest.raises(CATNeuroError, match="Cannot read"):
        NetworkSearch.load(path)
    NetworkSearch((3,), 1).save(path)
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"version": 99}))
    with pytest.raises(CATNeuroError, match="Upgrade"):
        NetworkSearch.load(path)
    for text in ("[]", "{", json.dumps(saved | {"evolution": {}})):
        path.write_text(text)
        with pytest.raises(CATNeuroError, match="damaged"):
            NetworkSearch.load(path)


def test_global_seeds_are_left_alone():
    def global_states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return random.getstate(), str(numpy_state), torch.get_rng_state().tolist()

    before = global_states()
    for candidate in run(NetworkSearch((3,), 1, layers=[Wave]), 10):
        candidate.module()
    assert global_states() == before
