"""Files as people really save them: the same result as a clean one, or the cause."""

import numpy as np
import pandas as pd
import pytest

import ranktally as rt


@pytest.fixture
def rank(tmp_path):
    def rank(predictions, targets=None, **options):
        paths = [tmp_path / "predictions.txt", tmp_path / "targets.txt"]
        for path, content in zip(paths, [predictions, targets or ""], strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rt.rank_file(paths[0], paths[1] if targets else None, **options)

    return rank


@pytest.mark.parametrize(
    "cell",
    [
        "5 7 9", "5,7,9", "5, 7, 9", "5;7;9", "5|7|9", "[5, 7, 9]", "[ 5  7\n  9]", "(5, 7, 9)", "{5,7,9}",
        "[5. 7. 9.]", "[5.0, 7.0, nan]", "[5.e+00 7.e+00]", "[-1, 5, None, 7]", "['5', '7']", '["5","7"]',
        "['5' '7']", "[np.int64(5), np.int64(7)]", "[np.str_('5'), np.str_('7')]",
        "array([5, 7], dtype=int32)", "tensor([5, 7], device='cuda:0')", "[tensor(5), tensor(7)]",
        "[(5, 0.9), (7, 0.1)]", "[[5, 0.9], [7, 1e-3]]", "[[5. 0.9]\n [7. 0.1]]", "{5: 0.9, 7: 0.1}",
        "[(np.int64(5), np.float32(0.9)), (np.int64(7), np.float32(0.1))]", "5:0.9 7:0.1",
        "[{'score': 0.9, 'item': 5}, {'score': 0.1, 'item': 7}]", "[Row(item=5, rating=0.9), Row(item=7, rating=0.1)]",
    ],
)  # fmt: skip
def test_ways_to_print_a_list(rank, cell):
    frame = pd.DataFrame({"predictions": [cell], "target": [7]})
    assert rank(frame.to_csv()).positions() == [2]
    assert rt.rank_table(frame).positions() == [2]


@pytest.mark.parametrize(
    "target", ["The Matrix", "it's", 'a "b", c', "é\\", "(500) Days", "x:1", "[REC] 2"]
)
def test_text_ids_with_anything_in_them(rank, target):
    frame = pd.DataFrame({"predictions": [["x y", target]], "target": [target]})
    assert rank(frame.to_csv()).positions() == [2]
    assert rank(frame.to_json(orient="records")).positions() == [2]
    assert rank(frame.assign(predictions=str(np.array(["x y", target]))).to_csv()).positions() == [
        2
    ]


CLEAN = "session,predictions,target\ns1,5 7,7\ns2,9 8,9\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", "|"),
        CLEAN.replace("session,", "session_id:token,"),
        '"user" "item" "score" "target"\n"u" "a" 0.9 "b"\n"u" "b" 0.5 "b"\n"v" "c" 1 "c"\n',
        "# user item score target\n1 5 0.9 7\n1 7 0.5 7\n2 9 1 9\n",
        'preds,target\n"[\\"a\\",\\"b\\"]",b\n"[b\'c\', u\'d\']",c\n',
        "preds,target\n[PAD] a,a\nb x,b\n",
        "rec_1,rec_2,target\ntensor(5),tensor(7),tensor(7)\nnp.int64(9),8,9\n",
        "items,relevance\n5 7 9,0 1 0\n9 8,2 0\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.upper().rstrip(),
        CLEAN.encode("utf-16"),
        "\ufeff".encode("utf-16-be") + CLEAN.encode("utf-16-be"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Predictions\nRun 3, session 2\n\n" + CLEAN,
        '12" records\n' + CLEAN,
        CLEAN.replace("s2", "session,predictions,target\ns2"),
        "session;predictions;target\ns1;5 7;7,0\ns2;9 8;9,0\n",
        "session  rec_1 rec_2 target\ns1 5 7   7\ns2 9 8 9\n",
        ",0,1,target\n0,5,7,7\n1,9,,9\n",
        "user,item,prediction,target\n1,5,0.9,7\n1,7,0.1,7\n2,9,0.3,9\n",
        "user,item,score,relevance\n1,5,0.9,0\n1,7,0.1,1\n2,9,0.3,True\n",
        "user;item;score;target\n1;5;1.000,5;7\n1;7;999,5;7\n2;9;1;9\n",
        '{\n "preds": [5, 7],\n "target": 7\n}\n{\n "target": 9, "x": {"a": "}"},\n "preds": "9 8"\n}',
    ],
)
def test_the_same_as_a_clean_file(rank, content):
    assert rank(content).positions().tolist() == [2, 1]


def test_several_targets_and_gains(rank):
    expected = rt.rank_lists([["b", "a"]], [{"a": 3, "b": 1}]).per_case("ndcg")
    for targets in (
        "user,item,rel\n1,a,3\n1,b,1\n1,c,0\n",
        "user,item,score\n1,a,3\n1,b,1\n",
        "1 0 a 3\n1 0 b 1\n",
        '{"user": 1, "labels": {"a": 3, "b": 1}}',
        'user,labels,gains\n1,"[a, b]",3 1\n',
    ):
        assert rank("user,preds\n1,b a\n", targets).per_case("ndcg") == expected
    assert rank("user,preds\n1,b|a\n", "user,labels\n1,a|c\n").per_case("recall") == [0.5]


def test_naming_columns(rank):
    named = {"key": "visit", "predictions": "top", "target": "y"}
    assert rank(
        "visit,top\n2,9\n1,5 7\n", "y,visit\n7,1\n9,2\n", columns=named
    ).positions().tolist() == [2, 1]
    places = {"key": 0, "predictions": 1, "target": 1}
    assert rank("2,9\n1,5 7\n", "1,7\n2,9\n", header=False, columns=places).keys == [1, 2]
    assert rank(
        "7,5,7\n9,9,8\n", header=False, columns={"target": 0, "predictions": [1, 2]}
    ).positions().tolist() == [2, 1]
    assert rank("preds,seen,target\n5 6 7,5,7\n", columns={"exclude": "seen"}).positions() == [2]


def test_missing_and_unmatched_keys(rank):
    for predictions in ("user,preds\n7,1 2\n8,1 2\n", "user,item,rank\n7,1,1\n8,1,1\n8,2,2\n"):
        targets = f"user,target\n{10**15},1\n7,1\n9,1\n"
        with pytest.raises(
            ValueError, match=rf"2 keys have a target but no prediction, such as {10**15}"
        ):
            rank(predictions, targets)
        for choice, hit, cases in (("miss", 1 / 3, 3), ("skip", 1, 1)):
            result = rank(predictions, targets, on_missing=choice).metrics("hit@1")
            assert (result["hit@1"], result.cases) == (pytest.approx(hit), cases)
            assert result.notes == {"tied": 0, "skipped": 0, "missing": 2, "unmatched": 1}


def test_rank_columns(rank):
    def long(*ranks):
        return "user,item,rank\n" + "".join(f"1,{item},{own}\n" for item, own in enumerate(ranks))

    assert rank(long(1, 1, 1, 1), "user,target\n1,2\n").metrics("hit@1") == {"hit@1": 0.25}
    assert rank(long(1.5, 1.5, 3), "user,target\n1,2\n").positions() == [3]
    assert rank(long(1, 2, 5), "user,target\n1,1\n").positions() == [2]
    for target in (2, 9):
        with pytest.raises(ValueError, match=r"gap.*close_gaps"):
            rank(long(1, 2, 5), f"user,target\n1,{target}\n")
    assert rank(long(1, 2, 5), "user,target\n1,2\n", close_gaps=True).positions() == [3]


def test_a_trec_run_goes_by_score(rank):
    assert rank("q Q0 a 1 0.1 run\nq Q0 b 2 0.9 run\n", "q 0 a 1\n").positions() == [2]


@pytest.mark.parametrize(
    "predictions",
    [
        "user,preds\n1,5 0123\n",
        "user,item,rank\n1,5,1\n1,0123,2\n",
        '{"user": 1, "preds": ["5", "0123"]}',
    ],
)
def test_leading_zeros_are_never_a_silent_miss(rank, predictions):
    with pytest.raises(ValueError, match=r"123 and '0123'.*ids=\"number\""):
        rank(predictions, "user,target\n1,123\n")
    assert rank(predictions, "user,target\n1,0123\n").positions() == [2]
    assert rank(predictions, "user,target\n1,123\n", ids="number").positions() == [2]
    assert rank(predictions, "user,target\n1,123\n", ids="text").positions() == [np.inf]


@pytest.mark.parametrize(
    ("predictions", "targets", "message"),
    [
        ('preds,target\n"[(5, 0.1), (7, 0.9), (9, 0.5)]",7\n', None, "line 2: .*not ranked"),
        ('preds,target\n"[(5, 0.1), (7, 0.9)]",7\n', None, '"distance": "preds"'),
        ('preds,target\n"c(5, 7)",7\n', None, "R's way"),
        ("preds,scores,target\n5 7 9,0.1 0.9 0.5,7\n", None, "not ranked"),
        ('preds,target\n"{5, 7}",7\n', None, "no order"),
        ("preds,target\n5,7,9,7\n", None, "4 cells but the table has 2"),
        ('name,preds,target\n5" a,1,1\n6" b,2,2\n', None, "line 2: .*stray"),
        ("preds,target\n5 7,7\n5 7,seven\n", None, "a target is 'seven'"),
        ("rec_1,rec_2,target\n#REF!,7,7\n", None, "line 2: .*spreadsheet"),
        ("preds,target\n5 7,2.14537E+11\n", None, "lost digits"),
        ('preds,target\n1234 7,"1,234"\n', None, "thousands"),
        ("preds,target\nitem_7 item_5,7\n", None, "never match"),
        ("preds,target\né a,a\n".encode("latin-1"), None, "not valid UTF-8"),
        ('{"preds": ["7"], "target": 7}', None, "int.*str"),
        ('{"preds": ["12.0"], "target": "12"}', None, "12 and '12.0'"),
        ("preds,recs,target\n1,2,1\n", None, "any of 'preds', 'recs'"),
        ("rec_1,rec_3,target\n1,2,1\n", None, "not one run"),
        ("user,item,score,label\n1,5,0.5,0\n1,7,0.1,1\n", None, '"gain": "label"'),
        ("user,item,score,label\n1,5,0.5,3\n1,7,0.1,2\n", None, '"gain": "label"'),
        ("user,item,position\n1,5,1\n", "user,target\n1,5\n", '"rank": "position"'),
        ("user,item,score\n1,5,1\n1,5,1\n", "user,target\n1,5\n", "twice"),
        ('user,item,score\n1,5,"1,234"\n', "user,target\n1,5\n", "thousands"),
        ("user,preds\n01,5 7\n2,5\n", "user,target\n1,5\n2,5\n", "'01' and 1"),
        ("user,preds\n,5 7\n", "user,target\n1,5\n", "line 2: .*key is empty"),
        ("user,preds\n1,5 7\n", "session,target\n1,5\n", "keyed by 'user' but"),
        (
            "session,preds\n1,5 7\n",
            "session,position,target\n1,0,5\n1,1,7\n",
            "keyed by 'session' but",
        ),
        ("user,preds\n1,5 7\n", "visit,target\n1,5\n", "'visit' could be a key"),
        ("user,preds\n1,5 7\n", "user,item,label\n1,5,1\n", '"gain": "label"'),
        ("preds,target\n", None, "no rows"),
        ("session,items,output,target\n1,1 2,7 13,13\n", None, "in 'items' or in 'output'"),
        ("session,items,top20,target\n1,1 2,7 13,13\n", None, "in 'items' or in 'top20'"),
        ("user,preds\n1,5 7\n", "user,item_id,next\n1,5,7\n", '"target": "next"'),
        ("user,preds\n1,5 7\n", "user,item,clicked\n1,5,0\n1,7,1\n", '"gain": "clicked"'),
        ("user,preds\n1,5 7\n", "user,item,target\n1,5,0\n1,7,3\n", '"gain": "target"'),
        ("visit,preds\na,5 7\n", "visit_id,target\na,5\n", "'visit' could be a key"),
        (",preds\n1,5 7\n0,7 5\n", "user,target\n0,5\n1,7\n", "could be a key"),
        ("query,position,doc,score,rel\nu,1,7,0.9,0\nu,2,13,0.5,1\n", None, '"rank": "position"'),
        ("items,labels\n7 13 5,0 1 0\n", None, '"gain": "labels"'),
        (
            '{"preds": [{"item": 13, "rank": 2}, {"item": 7, "rank": 1}], "target": 13}',
            None,
            "not ranked",
        ),
        ("items,ranks,target\n7 13 5,1 3 2,13\n", None, "not ranked"),
        ("user,item,score\n1,5,0.9\n1,5,0.2\n", "user,target\n1,5\n", "twice"),
        ("preds,target\ntensor([1.2346e+05]),123456\n", None, "lost digits"),
    ],
)
def test_the_cause_is_named(rank, predictions, targets, message):
    with pytest.raises(rt.RanktallyError, match=message):
        rank(predictions, targets)


@pytest.mark.parametrize("users", [[1, 2, 3], [1, 2, 5], ["a", "b", "c"]])
def test_a_pandas_index_is_a_key(tmp_path, users):
    frame = pd.DataFrame({"user": users, "preds": [[7, 13], [13, 7], [7, 13]]}).set_index("user")
    targets = {users[1]: 13, users[0]: 7, users[2]: 7}
    frame.to_parquet(tmp_path / "a.parquet")
    assert rt.rank_table(frame, targets).positions().tolist() == [1, 1, 1]
    assert rt.rank_file(tmp_path / "a.parquet", targets).positions().tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="has keys but the cases have none"):
        rt.rank_table(frame.reset_index(drop=True), targets)


@pytest.mark.parametrize("cell", [[("a", 0.9), ("b", 0.5)], {"a": 0.9, "b": 0.5}])
def test_cells_that_arrow_has_no_type_for(cell):
    frame = pd.DataFrame({"preds": [cell], "target": ["b"], "unused": [object()]})
    assert rt.rank_table(frame).positions() == [2]
    assert rt.rank_table({1: cell}, {1: "b"}).positions() == [2]


@pytest.mark.parametrize(
    "content",
    [
        "preds,target\n" + '"7,13",7\n' * 30_000 + "5|13|7,7\n",
        '{"rec_1": 1, "rec_2": 2, "target": 7}\n' * 9000
        + '{"rec_1": 1, "rec_2": 2, "rec_3": 7, "target": 7}',
        '{"preds": {"13": 0.5, "7": 0.9, "5": 0.7}, "target": 13}',
    ],
    ids=["late separator", "late name", "map"],
)
def test_the_last_row_is_read_as_the_first(rank, content):
    assert rank(content).positions()[-1] == 3


def test_keys_in_exclusions_and_folders_are_used(rank, tmp_path):
    (tmp_path / "seen.csv").write_text("user,items\nb,5\na,7\n")
    ranks = rank("user,preds,target\na,7 13,13\nb,7 13,13\n", exclude=tmp_path / "seen.csv")
    assert ranks.positions().tolist() == [1, 2]
    frame = pd.DataFrame({"session": 1, "step": [1, 1, 2], "item": [7, 8, 8], "score": [2, 1, 1]})
    frame.to_parquet(tmp_path / "parts", partition_cols=["step"])
    assert rt.rank_file(tmp_path / "parts", {(1, 1): 8, (1, 2): 8}).positions().tolist() == [2, 1]
