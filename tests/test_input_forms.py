"""The same data gives the same result through every form of input."""

import gzip
import json

import ml_dtypes
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import assert_same
from safetensors.numpy import save_file
from scipy import sparse

import ranktally as rt

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.integers(0, 100, (70, 333)).astype(np.float32)
TARGETS = RANDOM.integers(0, 333, 70)
EXPECTED = rt.Ranks.from_counts(*np.array([*map(oracle.counts, SCORES, TARGETS)]).T)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def unaligned(scores):
    return np.frombuffer(b"x" + scores.tobytes(), scores.dtype, offset=1).reshape(scores.shape)


LAYOUTS = {
    "plain": lambda s: s,
    "by column": np.asfortranarray,
    "swapped": lambda s: s.astype(s.dtype.newbyteorder()),
    "swapped by column": lambda s: np.asfortranarray(s.astype(s.dtype.newbyteorder())),
    "every other": lambda s: np.repeat(s, 2, axis=1)[:, ::2],
    "every third": lambda s: np.asfortranarray(np.repeat(s, 3, axis=0))[::3],
    "reversed": lambda s: s[::-1, ::-1].copy()[::-1, ::-1],
    "last step": lambda s: np.stack([s * 0, s], axis=1)[:, -1, :],
    "unaligned": unaligned,
    "dlpack": OnlyDlpack,
    "data frame": pd.DataFrame,
    "lists": np.ndarray.tolist,
    "shards": lambda s: [s[:1], s[1:1], s[1:]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "dtype", ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1"]
)
def test_every_dtype_and_layout(dtype, layout):
    assert_same(rt.rank_scores(LAYOUTS[layout](SCORES.astype(dtype)), TARGETS), EXPECTED)


def test_bfloat16_and_broadcast_rows():
    assert_same(rt.rank_scores(SCORES.astype(ml_dtypes.bfloat16), TARGETS), EXPECTED)
    same_rows = np.broadcast_to(SCORES[0], SCORES.shape)
    assert_same(rt.rank_scores(same_rows, TARGETS), rt.rank_scores(same_rows.copy(), TARGETS))


@pytest.mark.parametrize("layout", ["plain", "by column", "swapped"])
def test_files(tmp_path, layout):
    scores = LAYOUTS[layout](SCORES)
    np.save(tmp_path / "a.npy", scores)
    np.savez_compressed(tmp_path / "a.npz", scores=scores, targets=TARGETS)
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
    (tmp_path / "a.npy.zst").write_bytes(pa.compress((tmp_path / "a.npy").read_bytes(), "zstd"))
    save_file(
        {"logits": SCORES.astype(ml_dtypes.bfloat16), "labels": TARGETS}, tmp_path / "a.safetensors"
    )
    for path in tmp_path.iterdir():
        assert_same(rt.rank_scores(path, TARGETS), EXPECTED)
    assert_same(rt.rank_scores(np.load(tmp_path / "a.npy", mmap_mode="r"), TARGETS), EXPECTED)
    for name in ("a.npz", "a.safetensors"):
        assert_same(rt.rank_file(tmp_path / name), EXPECTED)


def test_shards_are_in_natural_order(tmp_path):
    for number, shard in enumerate(np.array_split(SCORES, 12)):
        np.save(tmp_path / f"part{number}.npy", shard)
    for given in (
        tmp_path,
        str(tmp_path / "*.npy"),
        [tmp_path / f"part{n}.npy" for n in range(12)],
    ):
        assert_same(rt.rank_scores(given, TARGETS), EXPECTED)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("shape", "count"),
    [((3, 700_001), 1), ((3, 700_001), 300), ((900, 3001), 9), ((40_000, 37), 1)],
)
def test_large_shapes_with_every_option(tmp_path, order, shape, count):
    scores = np.asarray(RANDOM.integers(0, 500, shape), np.float32, order=order)
    rows = RANDOM.choice(shape[0], 3, replace=False)
    targets = RANDOM.integers(5, shape[1], (shape[0], count))
    exclude = RANDOM.integers(0, shape[1], (shape[0], 20))
    np.save(tmp_path / "a.npy", scores)
    for given in (scores, tmp_path / "a.npy"):
        ranks = rt.rank_scores(
            given, targets, exclude=exclude, ignore=[0, 3], on_excluded="keep", threads=3
        )
        for row in rows:
            gone = {*exclude[row], 0, 3} - {*targets[row]}
            ranked = [
                id for id in np.argsort(-scores[row], kind="stable").tolist() if id not in gone
            ]
            assert (
                ranks.per_case("ndcg", ties="first")[row]
                == rt.rank_lists([ranked], targets[[row]]).per_case("ndcg")[0]
            )
            above, before, after = min(oracle.counts(scores[row], id, gone) for id in targets[row])
            assert ranks.positions(ties="optimistic")[row] == above + 1
            assert (
                count > 1 or ranks.positions(ties="pessimistic")[row] == above + before + after + 1
            )


def test_every_form_of_targets_and_exclusions():
    sets = [sorted({*RANDOM.integers(2, 333, count % 4).tolist()}) for count in range(70)]
    padded = np.array([[*own, -1, -1, -1][:3] for own in sets])
    mask = np.array([np.isin(np.arange(333), own) for own in sets])
    forms = [
        [set(own) for own in sets],
        [tuple(own) for own in sets],
        [np.array(own, int) for own in sets],
        [dict.fromkeys(own, 1) for own in sets],
        padded,
        padded.astype(np.float32),
        np.asfortranarray(padded, np.int16),
        np.ma.masked_less(padded, 0),
        sparse.csr_array(mask),
        sparse.coo_matrix(mask),
        pa.array(sets),
        pa.chunked_array([sets[:3], sets[3:]]),
        pl.Series(sets),
        pd.Series(sets, index=range(100, 170)),
    ]
    for form in forms:
        assert_same(rt.rank_scores(SCORES, form), rt.rank_scores(SCORES, sets))
        assert_same(
            rt.rank_scores(SCORES, [0] * 70, exclude=form),
            rt.rank_scores(SCORES, [0] * 70, exclude=sets),
        )
    for form in (
        list,
        tuple,
        iter,
        pa.array,
        pl.Series,
        pd.Series,
        lambda t: t[:, None],
        lambda t: t.astype(">u2"),
    ):
        assert_same(rt.rank_scores(SCORES, form(TARGETS)), EXPECTED)


def test_ids_of_columns():
    names = RANDOM.permutation(10**6)[:333]
    assert_same(rt.rank_scores(SCORES, TARGETS + 1, first_id=1), EXPECTED)
    assert_same(rt.rank_scores(SCORES, names[TARGETS], item_ids=names), EXPECTED)
    assert_same(
        rt.rank_scores(SCORES, names[TARGETS].astype(str), item_ids=names.astype(str)), EXPECTED
    )
    assert rt.rank_scores([[9, 1]], ["a"], item_ids=[None, "a"]).positions() == [1]


def test_every_form_of_lists():
    lists = np.argsort(-SCORES, axis=1, kind="stable")
    expected = rt.Ranks.from_counts(EXPECTED.positions().astype(int) - 1)
    numbers = [
        lists.tolist(),
        list(lists),
        [list(row) for row in lists],
        tuple(map(tuple, lists.tolist())),
    ]
    numbers += [lists.astype(dtype) for dtype in ("i8", "u8", ">i4", "u2", "f4", object)]
    numbers += [
        np.asfortranarray(lists),
        pa.array(list(lists)),
        pl.Series(lists),
        pd.Series(list(lists)),
    ]
    for form in numbers:
        assert_same(rt.rank_lists(form, TARGETS), expected)
        assert_same(rt.rank_lists(form, TARGETS.tolist(), exclude=[[]] * 70), expected)
    for prefix in ("", "é€"):
        texts, targets = (np.char.add(prefix, ids.astype(str)) for ids in (lists, TARGETS))
        for form in (
            texts,
            texts.tolist(),
            list(texts),
            pa.array(texts.tolist()),
            pl.Series(texts.tolist()),
        ):
            assert_same(rt.rank_lists(form, targets), expected)


def test_the_callers_data_is_not_changed():
    scores, history = SCORES.copy(), [[1, 2]] * 70
    scores.flags.writeable = False
    rt.rank_scores(
        scores, TARGETS, exclude=history, ignore=[5], on_excluded="keep", on_unknown="skip"
    )
    assert (scores == SCORES).all()
    assert history == [[1, 2]] * 70


def safetensors_bytes(header, data=b"\0" * 8):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: good[:-1], "cut short"),
        (lambda good: good[:20], "cut short"),
        (lambda good: good + good, "goes on after"),
        (lambda good: good.replace(b"(70,", b"(-7,"), "negative"),
        (lambda good: good.replace(b"'<f4'", b"'<c8'"), "cut short"),
        (lambda good: good.replace(b"'<f4'", b"'|O' "), "pickle"),
        (lambda good: gzip.compress(good, 0)[:-300], "cut short"),
        (lambda good: gzip.compress(good)[:-8] + b"\0" * 8, "damaged"),
        (lambda _: b"", "empty"),
        (lambda _: b"\x80\x04K\x01.", "pickle"),
        (
            lambda _: safetensors_bytes(
                {"a": {"dtype": "F32", "shape": [2**40, 2**40], "data_offsets": [0, 8]}}
            ),
            "overflow",
        ),
        (
            lambda _: safetensors_bytes(
                {"a": {"dtype": "F32", "shape": [1, 4], "data_offsets": [0, 16]}}
            ),
            "cut short",
        ),
        (
            lambda _: safetensors_bytes(
                {"a": {"dtype": "F8_E4M3", "shape": [1, 8], "data_offsets": [0, 8]}}
            ),
            "floats or integers",
        ),
        (lambda _: safetensors_bytes({"a": 1}), "damaged"),
    ],
)
def test_a_bad_shard_is_refused_before_any_scoring(tmp_path, damage, message):
    np.save(tmp_path / "nan.npy", SCORES * np.nan)
    (tmp_path / "bad").write_bytes(
        bad := damage((tmp_path / "nan.npy").read_bytes().replace(b"\xc0\x7f", b"\0\0"))
    )
    # Damage within a compressed stream can only show as it is read.
    shards = (
        [tmp_path / "bad"] if bad.startswith(b"\x1f") else [tmp_path / "nan.npy", tmp_path / "bad"]
    )
    with pytest.raises(ValueError, match=f"bad: .*{message}"):
        rt.rank_scores(shards, np.tile(TARGETS, len(shards)))
