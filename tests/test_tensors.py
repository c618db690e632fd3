"""torch tensors. The code for a GPU uses only tensor operations, so it runs on the CPU here."""

import numpy as np
import pytest
from oracle import assert_same

import ranktally as rt

pytestmark = pytest.mark.heavy

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.integers(0, 30, (50, 90))
TARGETS = RANDOM.integers(0, 90, 50)


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture(params=["in Rust", "on the device"])
def _either_path(request, monkeypatch, torch):
    if request.param == "on the device":
        monkeypatch.setattr("ranktally._scores.is_on_device", torch.is_tensor)
        monkeypatch.setattr("ranktally._device.BLOCK", 1500)


@pytest.mark.usefixtures("_either_path")
@pytest.mark.parametrize(
    "dtype", ["float64", "float32", "float16", "bfloat16", "int64", "uint8", "uint16", "uint64"]
)
@pytest.mark.parametrize("count", [1, 3, 40])
def test_every_dtype_and_option(torch, dtype, count):
    targets = RANDOM.integers(-1, 95, (50, count))
    targets[10:30] = -1
    tensor = torch.tensor(SCORES).to(getattr(torch, dtype))
    for options in (
        {},
        {"ignore": [4]},
        {"exclude": RANDOM.integers(0, 90, (50, 9)), "ignore": [4], "on_excluded": "keep"},
    ):
        options |= {"on_unknown": "miss", "first_id": 1}
        assert_same(
            rt.rank_scores(tensor, torch.tensor(targets), **options),
            rt.rank_scores(SCORES, targets, **options),
        )


@pytest.mark.usefixtures("_either_path")
def test_gradients_and_the_last_step(torch):
    logits = (
        torch.tensor(np.stack([SCORES * 0, SCORES], 1), dtype=torch.bfloat16, requires_grad=True)
        * 1
    )
    assert_same(
        rt.rank_scores(logits[:, -1, :], list(torch.tensor(TARGETS))),
        rt.rank_scores(SCORES, TARGETS),
    )


@pytest.mark.usefixtures("_either_path")
@pytest.mark.parametrize("targets", [[0, 0], [list(range(20))] * 2])
def test_nans_zeros_and_infinities(torch, targets):
    scores = np.resize([0.0, -0.0, np.inf, -np.inf], (2, 30))
    scores[1, 25] = np.nan
    with pytest.raises(ValueError, match="case 1: the score in column 25 is NaN"):
        rt.rank_scores(torch.tensor(scores), targets)
    assert_same(
        rt.rank_scores(torch.tensor(scores), targets, ignore=[25]),
        rt.rank_scores(scores, targets, ignore=[25]),
    )


def test_lists_and_embeddings(torch):
    assert rt.rank_lists(torch.tensor([[3, 4]]), torch.tensor([4])).positions() == [2]
    assert rt.rank_lists([torch.tensor([3, 4])], [torch.tensor(4)]).positions() == [2]
    assert rt.recipes.kstt(torch.tensor([[3, 4]]), torch.tensor([4])) == (1, 0.5)
    table = torch.nn.Embedding(90, 50, _weight=torch.tensor(SCORES.T, dtype=torch.bfloat16))
    ranks = rt.rank_embeddings(torch.eye(50), table.weight, TARGETS)
    assert_same(ranks, rt.rank_scores(SCORES, TARGETS))


@pytest.mark.usefixtures("_either_path")
def test_depth_candidates_and_lists(torch):
    tensor = torch.tensor(SCORES).bfloat16()
    targets, listed = RANDOM.integers(0, 90, 50), RANDOM.integers(1, 90, (50, 20))
    ranks = rt.rank_scores(tensor, targets, depth=30)
    assert_same(ranks, rt.rank_scores(SCORES, targets), ["mrr@30"])
    assert ranks.depth == 30
    assert_same(
        rt.rank_scores(tensor, targets, candidates=torch.tensor(listed)),
        rt.rank_scores(SCORES, targets, candidates=listed),
    )
    assert np.array_equal(rt.top_scores(tensor, 9).scores, tensor.topk(9).values.float())
