"""Two real gloo processes on loopback."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import ranktally as rt

pytestmark = pytest.mark.heavy

SCORES = np.random.default_rng(0).integers(0, 9, (101, 30))
TARGETS = np.arange(101) % 30


def work(worker, store):
    import torch.distributed
    from torch.utils.data import DataLoader, DistributedSampler

    from ranktally.torch import gather

    def ranked(cases, keyed=True):
        return rt.rank_scores(SCORES[cases], TARGETS[cases], keys=cases if keyed else None)

    def outcome(ranks):
        try:
            ranks = gather(ranks)
        except rt.InputError as error:
            return str(error)
        return ranks.metrics().to_dict(), ranks.keys

    def sampled(shuffle):
        batches = DataLoader(
            range(101), 16, sampler=DistributedSampler(range(101), shuffle=shuffle)
        )
        return rt.Ranks.concat(ranked(batch.numpy()) for batch in batches)

    torch.distributed.init_process_group("gloo", f"file://{store}", rank=worker, world_size=2)
    everything = np.arange(101)
    given = [sampled(False), sampled(True), ranked(everything) if worker else rt.Ranks.concat([])]
    given += [ranked(everything), ranked(everything[:2], keyed=worker == 0)]
    print(json.dumps([outcome(ranks) for ranks in given]))
    torch.distributed.destroy_process_group()


def test_gather(tmp_path):
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = [[sys.executable, __file__, str(worker), tmp_path / "store"] for worker in range(2)]
    workers = [
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=loopback)
        for command in commands
    ]
    first, second = (
        json.loads(worker.communicate(timeout=120)[0].splitlines()[-1]) for worker in workers
    )
    assert first == second
    in_order, shuffled, one_idle, unshared, unkeyed = first
    expected = rt.rank_scores(SCORES, TARGETS).metrics().to_dict()
    assert in_order == one_idle == [expected, list(range(101))]
    assert shuffled[0] == expected
    assert "101 cases repeat a key" in unshared
    assert "worker 1's cases have no keys" in unkeyed


def test_one_process_needs_no_group():
    from ranktally.torch import gather

    assert gather(rt.rank_lists([[1], [2]], [1, 1], keys=["a", "b"])).keys == ["a", "b"]
    with pytest.raises(ValueError, match="such as 'a'"):
        gather(rt.rank_lists([[1], [2]], [1, 1], keys=["a", "a"]))


if __name__ == "__main__":
    work(int(sys.argv[1]), sys.argv[2])
