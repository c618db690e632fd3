import io
import os
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ranktally as rt
from ranktally import _core
from ranktally._core import is_saved_ranks

VERSION_1 = Path(__file__).parent / "data" / "ranks_v1.npz"
KEYS = [("é\0", 1, -5), ("é\0", 2, 0), ("", 1, 0), ("b", 1, 0), ("7", 2**63, 2**63)]


def state(ranks):
    parts = {name: np.asarray(part).tolist() for name, part in ranks._inner.parts().items()}
    return parts, ranks.keys


def round_trip(ranks, folder):
    ranks.save(folder / "run")
    return rt.Ranks.load(folder / "run")


def every_part():
    """What tests/data/ranks_v1.npz was saved from. That file is never written again."""
    scored = rt.rank_scores(
        [[2, 1, 1, 1], [4, 3, 2, 1], [1, 2, 3, 4]],
        [{1: 3, 2: 1}, [], [9]],
        on_unknown="miss",
        keys=KEYS[:3],
    )
    listed = rt.rank_lists([[5, 6, 7], [5, 6, 7]], [6, 8], keys=KEYS[3:])
    whole = rt.Ranks.concat([scored, listed])._inner
    parts = whole.parts() | {"missing": np.array([2], np.uintp), "unmatched": 4}
    return rt.Ranks(_core.Ranks(parts | {"declared": 5, "stopped": 9}), whole.key_columns())


def rewritten(path, write=np.savez, **changes):
    with np.load(VERSION_1, allow_pickle=False) as saved:
        arrays = dict(saved) | changes
    with path.open("wb") as file:
        write(file, **{name: array for name, array in arrays.items() if array is not None})
    return path


def test_a_file_of_version_1_still_loads():
    ranks = rt.Ranks.load(VERSION_1)
    assert state(ranks) == state(every_part())
    assert ranks.keys == KEYS
    assert ranks.metrics("hit@2")["hit@2"] == pytest.approx((2 / 3 + 0 + 1 + 0) / 4)


@pytest.mark.parametrize(
    "ranks",
    [every_part(), every_part()[:0], rt.Ranks.from_counts([]), rt.Ranks.from_counts([0, 5])],
)
def test_everything_comes_back(ranks, tmp_path):
    assert state(round_trip(ranks, tmp_path)) == state(ranks)


@given(
    st.lists(st.text() | st.sampled_from(["\0", "a\0", "7", "007", "-1", "-0", " 7", -1]))
    | st.lists(st.integers(-(2**63), 2**64 - 1))
)
def test_keys_come_back_exactly(tmp_path_factory, keys):
    ranks = rt.Ranks.from_counts([0] * len(keys), keys=keys)
    loaded = round_trip(ranks, tmp_path_factory.getbasetemp())
    assert loaded.keys == ranks.keys
    before, after = _core.number_keys([ranks._inner, loaded._inner], 1)
    assert before.tolist() == after.tolist()


def test_one_long_key_does_not_widen_the_others(tmp_path):
    keys = ["x" * 100_000, *(f"k{case}" for case in range(5000))]
    assert round_trip(rt.Ranks.from_counts([0] * 5001, keys=keys), tmp_path).keys == keys
    assert (tmp_path / "run").stat().st_size < 250_000


def test_the_path_is_used_as_given(tmp_path):
    every_part().save(str(tmp_path / "run.v2"))
    assert os.listdir(tmp_path) == ["run.v2"]


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("no space left")

    every_part().save(tmp_path / "run")
    monkeypatch.setattr("ranktally._saved.np.savez", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        rt.Ranks.from_counts([0]).save(tmp_path / "run")
    assert state(rt.Ranks.load(tmp_path / "run")) == state(every_part())
    assert os.listdir(tmp_path) == ["run"]


def test_a_truncated_file_is_refused(tmp_path):
    data = VERSION_1.read_bytes()
    for length in [*range(0, len(data), 37), len(data) - 1]:
        (tmp_path / "cut").write_bytes(data[:length])
        with pytest.raises(rt.InputError, match="damaged" if length > 64 else "does not hold"):
            rt.Ranks.load(tmp_path / "cut")


def test_no_changed_byte_changes_the_ranks(tmp_path):
    data, expected, refused = VERSION_1.read_bytes(), state(every_part()), 0
    for place in range(0, len(data), 3):
        changed = data[place] ^ (1 << place % 8)
        (tmp_path / "run").write_bytes(data[:place] + bytes([changed]) + data[place + 1 :])
        try:
            assert state(rt.Ranks.load(tmp_path / "run")) == expected
        except rt.InputError:
            refused += 1
    assert refused > len(data) / 6


def test_a_newer_file_is_refused(tmp_path):
    path = rewritten(tmp_path / "run", ranktally_ranks=np.array([3], "<u8"), above=None)
    with pytest.raises(rt.InputError, match=r"format 3.*upgrade ranktally"):
        rt.Ranks.load(path)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"above": None}, "above is missing"),
        ({"key_1": None}, "key_1 is missing"),
        ({"extra": np.zeros(1)}, "does not belong"),
        ({"above": np.array([{}], object)}, "wrong dtype"),
        ({"above": np.zeros((2, 3), "<u4")}, "shape"),
        ({"above": np.zeros(2, "<u4")}, "do not fit together"),
        ({"gains": np.full(6, np.nan)}, "gain"),
        ({"longest": np.zeros(3, "<u4")}, "longest"),
        ({"declared": np.zeros(2, "<u4")}, "damaged"),
        ({"key_parts": np.array([2**60], "<u8")}, "key_3 is missing"),
        ({"key_1": np.zeros(4, "<i8")}, "keys"),
        ({"key_0": np.full(8, 255, "u1")}, "utf-8"),
        ({"key_0_ends": np.array([6, 3, 6, 7, 8], "<u8")}, "does not fit the text"),
        ({"key_0_integers": np.array([3], "<u8")}, "damaged"),
    ],
)
def test_arrays_that_make_no_sense_are_refused(tmp_path, changes, reason):
    with pytest.raises(rt.InputError, match=reason):
        rt.Ranks.load(rewritten(tmp_path / "run", **changes))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_small_file_cannot_claim_much_memory(tmp_path, compression):
    member = io.BytesIO()
    header = {"descr": "<u4", "fortran_order": False, "shape": (5_000_000,)}
    np.lib.format.write_array_header_1_0(member, header)
    member.write(bytes(20_000_000 if compression else 8))
    with zipfile.ZipFile(rewritten(tmp_path / "run", above=None), "a") as archive:
        archive.writestr("above.npy", member.getvalue(), compression)
    tracemalloc.start()
    with pytest.raises(
        rt.InputError, match="compressed" if compression else "ends before its last row"
    ):
        rt.Ranks.load(tmp_path / "run")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_other_files_are_not_saved_ranks(tmp_path):
    np.savez(tmp_path / "scores.npz", scores=np.eye(2))
    (tmp_path / "lists.csv").write_text("a,b\n")
    for path in [tmp_path / "scores.npz", tmp_path / "lists.csv", tmp_path]:
        assert not is_saved_ranks(path)
        with pytest.raises(rt.InputError, match="does not hold saved ranks"):
            rt.Ranks.load(path)
    assert is_saved_ranks(VERSION_1)
    assert not is_saved_ranks(tmp_path / "absent")
    with pytest.raises(FileNotFoundError):
        rt.Ranks.load(tmp_path / "absent")


def test_a_file_of_version_2_opens():
    ranks = rt.Ranks.load(Path(__file__).parent / "data" / "ranks_v2.npz")
    assert list(ranks.keys) == ["a", "b", "c"]
    assert ranks.weights.tolist() == [1, 2, 5]
    assert ranks.metrics("mrr") == {"mrr": 0.25}
