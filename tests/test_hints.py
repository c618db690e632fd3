"""Every option that an error suggests is followed, in Python and as flags, and gives the figure."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

import ranktally as rt
from ranktally.cli import main
from ranktally.cli.app import as_flags
from ranktally.errors import Hint

INPUTS = ("predictions", "targets", "exclude", "item_ids")
# The hint is for another kind of input, and leads this one to another error.
REFUSED = None


class Question(NamedTuple):
    inputs: dict
    options: dict
    answers: list


QUESTIONS = {}


def asks(name, predictions, targets=None, *, then, exclude=None, **options):
    """`then` has each hint's mrr, in a tuple with the values of its placeholders if it has any."""
    inputs = {"predictions": predictions, "targets": targets, "exclude": exclude}
    answers = [own if isinstance(own, tuple) else (own,) for own in then]
    QUESTIONS[name] = Question({k: v for k, v in inputs.items() if v is not None}, options, answers)


LISTS = "user,predictions\n1,31 30 32\n2,42 41 40\n"
TRUTH = "user,target\n1,30\n2,42\n"
INLINE = "user,predictions,target\n"
EYE = np.eye(2)

# fmt: off
asks("excluded target", INLINE + "1,5 7,7\n2,7 5,7\n", exclude="user,item\n1,7\n", then=[0.5, 1, 0.75])
asks("unknown target", INLINE + "1,5 7,-1\n2,7 5,7\n", then=[0.5, 1])
asks("first id", {"scores": EYE, "targets": [1, 2]}, then=[(1, 1), 0.25, 0.5])
asks("zeros that pad", "predictions,target\n0 5 6,5 0 0\n6 5 0,5 6 0\n", then=[1, 1])
asks("zeros among grades", "predictions,target\n5 0 6,0 2 0\n6 5 0,3 0 0\n", columns={"target": "target"}, then=[5 / 12])
asks("leading zeros", INLINE + "1,5 0123,123\n", then=[0.5, 0])
asks("typed text against integers", '{"predictions": ["5", "7"], "target": 7}', then=[0.5])
asks("a word among numbers", INLINE + "1,5 7,7\n2,5 7,seven\n", then=[0.25])
asks("a list in a typed string", '{"predictions": [5, 7, 9], "target": "7 9"}', then=[REFUSED])
asks("an index that could be a key", ",predictions\n1,5 7\n0,7 5\n", "user,target\n0,5\n1,7\n", then=[(0.5, "0", "user"), 1])
asks("a key with two lists", "user,visit,predictions\n1,a,5 7\n1,b,7 5\n", "user,visit,target\n1,a,5\n1,b,5\n", then=[(0.75, "user"), REFUSED])
asks("a row for each item, joined", "user,recommendation,affinity\n1,31,2\n1,30,1\n2,42,2\n", TRUTH, then=[(REFUSED, "user", "affinity"), (0.75, "affinity")])
asks("a row for each item, inline", "user,recommendation,n,target\n1,31,2,30\n1,30,1,30\n", then=[(0.5, "n"), (1, "n"), 0.5])
asks("scores of other ids", "predictions,scores,target\n5 7 9,0.9 0.5,7\n", then=[0.5])
asks("rising scores", "predictions,scores,target\n5 7 9,0.1 0.5 0.9,9\n", then=[1, 1 / 3])
asks("rising pairs", 'predictions,target\n"[(5, 0.1), (7, 0.9)]",7\n', then=[1, 0.5])
asks("an item twice", "user,visit,item,score,rel\n1,a,5,2,1\n1,a,7,1,0\n1,b,5,1,1\n1,b,7,2,0\n", then=[(0.75, "user", "visit")])
asks("exclusions with another key", INLINE + "1,5 7,7\n", exclude="session,item\n1,5\n", then=[(1, "session")])
asks("exclusions with an unknown key", INLINE + "1,5 7,7\n2,6 7,7\n", exclude="who,items\n2,6\n1,5\n", then=[1, 0.5])
asks("rank against score", "user,item,rank,score\n1,30,2,.9\n1,31,1,.2\n", "user,target\n1,30\n", then=[0.5, 1])
asks("labels in a long table", "user,item,score,label\n1,5,0.5,0\n1,7,0.1,1\n", then=[0.5])
asks("a gap in the ranks", "user,item,rank\n1,31,1\n1,30,5\n", "user,target\n1,30\n", then=[0.5])
asks("titles", "prediction,target\nStar Wars,Star Wars\nStar Trek,Star Wars\n", then=[1, 0.5])
asks("a cell that was not cut", "predictions,target\nb a,a\nc;d,c\n", then=[0.25, 0])
asks("a row like a header", "1,5 7,7\n2,gold 9,9\nkey,rec,gold\n", columns={"predictions": "1", "target": "2"}, separator=" ", then=[1 / 3])
asks("commas or semicolons", "1,5;7;6,7\n2,9;8;6,9\n", header=False, columns={"predictions": "1", "target": "2"}, then=[0.75])
asks("TREC with rounds", "1 Q0 a 1 3 m\n1 Q0 b 2 2 m\n", "1 0 x 0\n1 0 y 0\n1 0 z 0\n1 2 b 1\n", then=[0.5])
asks("the wrong format", {"scores": EYE, "targets": [0, 1]}, format="parquet", then=[1])
asks("two matrices", {"old": EYE, "new": EYE[::-1], "targets": [0, 1]}, columns={"unused": "none"}, then=[(REFUSED, "old")])
asks("integers", {"predictions": [[1, 0], [1, 0]], "targets": [0, 0]}, then=[0.5, 1])
asks("top-k indices", {"scores": [[0.9, 0.2]] * 3, "indices": [[1, 0]] * 3, "targets": [1] * 3}, then=[1, 0.5])
asks("an array for the columns", {"scores": [[0.9, 0.2]] * 3, "vocabulary": [1, 0], "targets": [1] * 3}, then=[1, 0.5])
asks("an array for the rows", {"scores": [[0.9, 0.2]] * 3, "y": [0] * 3, "targets": [1] * 3}, then=[1, 0.5, 0.5])
asks("a target and a gain", "user,item,score,target,rel\n1,5,2,7,1\n1,7,1,7,0\n", then=[0.5, 1])
asks("no target", "predictions,y\n5 7,7\n", then=[(1, "five"), (0.5, "y")])
asks("a label beside an item", LISTS, "user,item,label\n1,30,1\n1,31,0\n2,42,1\n", then=[0.75, 0])
asks("an unknown column beside an item", LISTS, "user,item,clicked\n1,30,1\n1,31,0\n2,42,1\n", then=[0.75, 0, 1])
asks("a prediction beside an item", "user,item,prediction,target\n1,9,7,7\n2,9,5,7\n", then=[0.5])
asks("a position in a long table", "user,position,item,score,rel\n1,1,7,0.9,0\n1,2,13,0.5,1\n", then=[0.5, 1])
asks("tied ranks beside an unknown column", "user,item,rank,note\n1,5,1,a\n1,7,1,b\n", "user,target\n1,7\n", then=[0.75])
asks("a history or the predictions", "items,output,target\n1 13,13 7,13\n", then=[0.5, 1])
asks("two layouts", "predictions,rec_1,rec_2,target\n5 7,7,5,7\n", then=[0.5, 1])
asks("no item column", "query,score,label\n0,0.9,0\n0,0.5,1\n", then=[(REFUSED, "score"), 0.5])
asks("no order", "user,item,n\n1,31,1\n1,30,2\n2,42,1\n", TRUTH, then=[(0.75, "n"), (1, "n"), REFUSED])
asks("a gap in the columns", "rec_1,rec_3,target\n5,7,7\n", then=[(0.5, "rec_1", "rec_3")])
asks("a header or a row", "a,b\nc,c\n", columns={"predictions": "0", "target": "1"}, then=[0.5, 1])
asks("two columns of predictions", "preds,recs,target\n5 7,7 5,7\n", then=[0.5, 1])
asks("no header", LISTS, "1\t30\t5\n2\t42\t3\n", then=[(REFUSED, "y"), REFUSED])
asks("no header, two columns", LISTS, "2,42\n1,30\n", then=[(REFUSED, "y"), 0.75])
asks("other keys", LISTS, "session,target\n2,42\n1,30\n", then=[(0.75, "user", "session")])
asks("an unknown key", LISTS, "visit,target\n2,42\n1,30\n", then=[0.75, 0])
asks("thousands or a list", 'predictions,target\n5 234 7,"1,234"\n', then=[0.5])
asks("true and false", '{"user": 1, "item": 5, "score": 2, "label": false}\n{"user": 1, "item": 7, "score": 1, "label": true}', then=[0.5])
asks("records with no id", '{"predictions": [{"a": 5, "b": 7, "c": 1}, {"a": 7, "b": 5, "c": 0}], "target": 7}', then=[(0.5, "a")])
asks("records with an unknown field", '{"predictions": [5, 7], "target": [{"item": 5, "n": 0}, {"item": 7, "n": 1}]}', then=[0.5, 1])
asks("two models", "model,predictions,target\na,5 7,7\nb,7 5,7\n", then=[{"a": 0.5, "b": 1}, 0.75])
asks("two models, joined", "user,model,predictions\n1,a,31 30\n1,b,30 31\n", "user,target\n1,30\n", then=[(REFUSED, "user", "model"), {"a": 0.5, "b": 1}, (REFUSED, "model")])
asks("a label of both sides, in order", "arm,predictions\na,31 30\nb,42 41\n", "arm,target\nb,30\na,42\n", by="arm", then=[{"a": 1, "b": 0.5}, {"a": 0.5, "b": 1}])
asks("a column called weight", LISTS, "user,item,weight\n1,30,3\n2,42,1\n", then=[0.75, 0, 0.75, 0.625])
asks("two gains", LISTS, "user,item,rel\n1,30,1\n1,30,2\n", then=[0.5, 0.5])
asks("an empty key", LISTS, TRUTH + ",31\n", then=[0.75])
asks("arms of a test", "user,arm,predictions\n1,a,31 30\n2,b,42 41\n", TRUTH, by="arm", on_missing="miss", then=[{"a": 0.5, "b": 1}, {"a": 0.25, "b": 0.5}])
asks("a key in two segments", "user,shop,predictions\n1,a,31 30\n1,b,30 31\n2,b,42 41\n", TRUTH, by="shop", on_missing="miss", then=[{"a": 0.25, "b": 1}, {"a": 0.5, "b": 1}])
# fmt: on


def write(name, content):
    if isinstance(content, dict):
        np.savez(f"{name}.npz", **content)
        return f"{name}.npz"
    Path(name).write_text(content, encoding="utf-8")
    return name


def filled(hint, values):
    """The hint with the user's values in the places of NAME, FILE and N."""
    values = iter(values)

    def fill(value):
        if isinstance(value, dict):
            return {name: fill(own) for name, own in value.items()}
        if isinstance(value, list):
            return [fill(own) for own in value]
        if isinstance(value, str) and value.endswith(".NAME"):
            return value.replace("NAME", next(values))
        return next(values) if value in ("NAME", "FILE", "N") else value

    return hint._replace(options=fill(hint.options))


def in_python(files, hints):
    given = {name: rt.Source(path) for name, path in files.items()}
    for options, _, input in hints:
        if input:
            columns = {**(given[input].columns or {}), **options.get("columns", {})}
            given[input] = replace(given[input], **{**options, "columns": columns})
        else:
            given |= {**options, "columns": given.get("columns", {}) | options.get("columns", {})}
    result = rt.evaluate_file(**given, metrics="mrr")
    return {label: own["mrr"] for label, own in result.items()} if "by" in given else result["mrr"]


def as_command(files, hints, capsys, monkeypatch):
    """The figure, or None; and what went to standard error."""
    words = [files["predictions"], "-m", "mrr", "--json"]
    words += [f"--{name}={path}" for name, path in files.items() if name != "predictions"]
    words += [word for hint in hints for word in shlex.split(as_flags(hint).replace("\t", r"\t"))]
    monkeypatch.setattr(sys, "argv", ["ranktally", "score", *words])
    with pytest.raises(SystemExit):
        main()
    printed = capsys.readouterr()
    assert "Usage" not in printed.err
    if not printed.out:
        return None, printed.err
    result = json.loads(printed.out)
    groups = {
        next(iter(own["label"].values())): own["metrics"]["mrr"] for own in result.get("groups", [])
    }
    return groups or result["metrics"]["mrr"], printed.err


@pytest.mark.parametrize("name", QUESTIONS)
def test_following_each_hint(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    inputs, options, answers = QUESTIONS[name]
    write("five", "5\n")
    files = {input: write(input, content) for input, content in inputs.items()}
    own = {"format", "separator"}
    start = [Hint({k: v}, input="predictions" if k in own else None) for k, v in options.items()]
    with pytest.raises(rt.RanktallyError) as caught:
        in_python(files, start)
    hints, (_, message) = caught.value.hints, as_command(files, start, capsys, monkeypatch)
    assert len(hints) == len(answers), str(caught.value)
    for hint, (figure, *values) in zip(hints, answers, strict=True):
        assert hint.as_python() in str(caught.value)
        assert as_flags(hint).replace("\t", r"\t") in message
        followed = [*start, filled(hint, values)]
        printed, errors = as_command(files, followed, capsys, monkeypatch)
        assert printed == (figure and pytest.approx(figure)), (hint, errors)
        if figure is not REFUSED:
            assert in_python(files, followed) == pytest.approx(figure)


def test_an_error_is_data_and_its_file_keeps_its_name(tmp_path, cli):
    (path := tmp_path / "model=gru.csv").write_text(INLINE + "1,5 7,7\n2,5 7,-1\n")
    with pytest.raises(rt.InputError) as caught:
        rt.evaluate_file(path)
    error = caught.value
    assert (error.input, error.file, error.place) == ("predictions", str(path), ("line", 3))
    assert [hint.options for hint in error.hints] == [
        {"on_unknown": "miss"},
        {"on_unknown": "skip"},
    ]
    assert cli("score", path.name, status=2, cwd=tmp_path).stderr.startswith(
        "ranktally: model=gru.csv: line 3"
    )


def test_the_functions_for_arrays_suggest_only_what_they_take(tmp_path):
    truth = pa.table({"user": ["b", "a"], "item": [1, 0], "price": [0, 5]})
    with pytest.raises(rt.InputError, match=r'targets=Source\(\.\.\., columns={"gain": None}\)'):
        rt.rank_scores(EYE, truth, keys=["a", "b"])
    every_row = rt.Source(truth, columns={"gain": None})
    assert rt.rank_scores(EYE, every_row, keys=["a", "b"]).metrics("mrr") == {"mrr": 1}
    np.savez(path := tmp_path / "a.npz", scores=EYE, loss=[1, 2])
    with pytest.raises(rt.InputError, match=r'scores=Source\(\.\.\., columns={"unused": "loss"}\)'):
        rt.rank_scores(path, [0, 1])
    described = rt.Source(path, columns={"unused": "loss"})
    assert rt.rank_scores(described, [0, 1]).metrics("mrr") == {"mrr": 1}
