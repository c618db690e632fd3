import gzip
from datetime import timedelta, timezone

import generated_logs as logs
import polars as pl
import pytest
from generated_logs import content, pair, write
from hypothesis import given, settings
from hypothesis import strategies as st

from ranktally import Source, datasets
from ranktally.datasets import _log
from ranktally.errors import InputError

CLEAN = logs.yoochoose(0)
HEADER = "Session ID,Timestamp,Item ID,Category\n"
ROWS = [(s, time.replace(microsecond=0), i) for s, time, i in logs.clicks(0)]


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(_log, "BATCH", (9000, 200))


@pytest.fixture
def read(tmp_path):
    def prepare(text, name="custom", **options):
        return datasets.prepare(name, write(tmp_path, text), **options)

    return prepare


def own_log(spell=str, rows=ROWS):
    return "session,time,item\n" + "".join(f'{s},"{spell(t)}",{i}\n' for s, t, i in rows)


def each_row(change, text=CLEAN):
    return "".join(change(line.split(",")) + "\n" for line in text.splitlines())


SAVED_FORMS = {
    "header": HEADER + CLEAN,
    "unknown header": "a,b,c,d\n" + CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("S\n", "S\n\n").replace("0\n", "0\n  \n,,,\n"),
    "title": "Clicks of April 2014\nExported,2024-01-01\n\n" + HEADER + CLEAN,
    "title, no header": "Clicks of April 2014\n" + CLEAN,
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": each_row(lambda row: ",".join(f'"{field}"' for field in row)),
    "quoted line ends": CLEAN.replace(",S\n", ',"S,\n""big"""\n'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "column order": each_row(lambda row: ",".join(row[::-1]), HEADER + CLEAN),
    "no category": each_row(lambda row: ",".join(row[:3])),
    "gzip": gzip.compress(CLEAN.encode()),
    "UTF-16": CLEAN.encode("utf-16"),
    "double colons": CLEAN.replace(",", "::"),
    "ids as floats": each_row(lambda row: f"{row[0]}.0,{row[1]},{row[2]}.0,{row[3]}"),
    "a word of a header in a row": CLEAN.replace(",S\n", ",Score\n"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_users_save_it_reads_as_the_clean_one(read, form):
    assert content(read(SAVED_FORMS[form], "yoochoose")) == content(read(CLEAN, "yoochoose"))


def test_a_folder_of_parts_or_a_table_reads_as_one_file(read, tmp_path):
    header, *rows = own_log().splitlines(keepends=True)
    (tmp_path / "parts").mkdir()
    for part in range(12):
        own = rows[part * len(rows) // 12 : (part + 1) * len(rows) // 12]
        (tmp_path / "parts" / f"{part}.csv").write_text(header + "".join(own))
    frame = pl.DataFrame(ROWS, ["session", "time", "item"], orient="row")
    frame.write_ipc(tmp_path / "log.arrow")
    for raw in (tmp_path / "parts", frame, tmp_path / "log.arrow"):
        assert content(datasets.prepare("custom", raw)) == content(read(own_log()))


def test_columns_of_a_log_with_no_header_go_by_position(read, tmp_path):
    rows, wanted = own_log().partition("\n")[2], content(read(own_log()))
    assert content(read(rows, session_column=0, time_column=1, item_column="2")) == wanted
    columns = {"session": 0, "time": 1, "item": 2}
    raw = Source(write(tmp_path, rows), header=False, columns=columns)
    assert content(datasets.prepare("custom", raw)) == wanted


def in_utc(time):
    return time.replace(tzinfo=timezone.utc)


SPELLINGS = {
    "offset": lambda t: in_utc(t).astimezone(timezone(timedelta(hours=t.second + 5.5))).isoformat(),
    "dropped zeros": lambda t: str(t).removesuffix(":00").removesuffix(" 00:00"),
    "day first": lambda t: f"{t:%d/%m/%Y %H:%M:%S}",
    "month first": lambda t: f"{t.month}/{t.day}/{t:%Y %I:%M:%S %p}",
    "dots": lambda t: f"{t:%d.%m.%Y %H:%M:%S.%f}",
    "month name": lambda t: f"{t:%b %d, %Y %H:%M:%S} UTC",
    "digits": lambda t: f"{t:%Y%m%d%H%M%S}",
    "seconds": lambda t: in_utc(t).timestamp(),
    "milliseconds": lambda t: int(in_utc(t).timestamp()) * 10**3,
    "nanoseconds": lambda t: int(in_utc(t).timestamp()) * 10**9,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_usual_spellings_of_time(read, spelling):
    assert content(read(own_log(SPELLINGS[spelling]))) == content(read(own_log()))


def test_day_and_month_are_settled_by_any_row_or_refused(read):
    early = [row for row in ROWS if row[1].day <= 12]
    day_first = own_log(SPELLINGS["day first"], early)
    with pytest.raises(InputError, match=r'line 2: .* ambiguous.*"%d/%m/%Y" or .*"%m/%d/%Y"'):
        read(day_first)
    wanted = content(read(own_log(rows=early)))
    assert content(read(day_first, time_format="%d/%m/%Y")) == wanted
    assert content(read(day_first, time_format="%d/%m/%Y %H:%M:%S")) == wanted
    assert content(read(day_first + "99999,13/04/2014,1\n")) == wanted
    with pytest.raises(InputError, match=f"line {len(early) + 3}: the time '04/13/2014'"):
        read(day_first + "99999,13/04/2014,1\n99999,04/13/2014,1\n")


def test_small_numbers_need_their_unit(read):
    text = own_log(lambda time: (time - logs.START).total_seconds())
    with pytest.raises(InputError, match=r"line 2: the time .* with a unit"):
        read(text)
    assert content(read(text, time_format="s")) == content(read(own_log()))
    with pytest.raises(InputError, match="neither a whole strftime pattern"):
        read(text, time_format="seconds")


@pytest.mark.parametrize("line", [1, 2, 900])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"7,2014-04-07T10:51:09.277Z,21", "has 3 cells but the table has 4"),
        (b"7,2014-04-07T10:51:09.277Z,21,0,9", "has 5 cells"),
        (b"7,2014-04", "fix the row"),
        (b"7,2014-02-30T10:51:09.277Z,21,0", "the time '2014-02-30T10:51:09.277Z' cannot be read"),
        (b"7,yesterday,21,0", "the time 'yesterday'"),
        (b"7,,21,0", "the time is empty"),
        (b",2014-04-07T10:51:09.277Z,21,0", "the session is empty"),
        (b"7,2014-04-07T10:51:09.277Z,NA,0", "the item 'NA' marks a gap"),
        (b'7,2014-04-07T10:51:09.277Z,21,5" disk', "stray quote"),
        (b'7,2014-04-07T10:51:09.277Z,21,"open', "stray quote"),
        (b"7,2014-04-07T10:51:09.277Z,21,caf\xe9", "not valid UTF-8"),
    ],
)
def test_a_malformed_row_is_an_error_with_its_line(read, row, message, line):
    lines = CLEAN.encode().splitlines()
    lines.insert(line - 1, row)
    with pytest.raises(InputError, match=f"line {line}: .*{message}"):
        read(b"\n".join(lines), "yoochoose")


@pytest.mark.parametrize("form", ["empty rows", "title", "quoted line ends", "crlf"])
def test_lines_are_counted_as_an_editor_counts_them(read, form):
    line = SAVED_FORMS[form].count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: the time 'x'"):
        read(SAVED_FORMS[form] + "1,x,1,0\n", "yoochoose")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("custom", "", "is empty"),
        ("custom", "session,item,time\n\n", "no rows"),
        ("custom", "visit,item,time\n1,2,3\n", "no session column among 'visit'.*session_column="),
        ("custom", "session,item,date,time\n1,2,3,4\n", "more than one time column"),
        ("custom", "1,2,2024-01-01\n", "no session column among '0'.*position"),
        ("custom", b"PAR1 cut short", "cut short or damaged"),
        ("yoochoose", "1,2014-04-07,5,0\n" + HEADER + CLEAN, "line 1: .* looks like a row"),
        ("diginetica", "sessionId;userId;itemId;timeframe\n1;NA;2;3\n", "no time column"),
        ("diginetica", "1;NA;2;3.5;2016-05-09\n", "line 1: the timeframe '3.5'"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_is_no_log_is_refused(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([",", '"', "\n", "\r", " ", "\0", "1", "é", ",2014-04-02,"])))
def test_any_damage_is_read_or_reported(tmp_path_factory, pieces):
    rows = "session,time,item\n1,2014-04-01,1\n1,2014-04-01,1\n2,2014-04-09,1\n2,2014-04-09,1\n"
    raw = write(tmp_path_factory.getbasetemp(), rows + "".join(pieces))
    try:
        outcome = str(datasets.prepare("custom", raw, min_item_clicks=1))
    except InputError as error:
        outcome = str(error)
    assert "test cases" in outcome or ": line " in outcome


@pytest.mark.parametrize(
    "ids",
    [
        ["123", "0123", "+123", "123.5"],
        ["9007199254740992", "9007199254740993"],
        ["18446744073709551615", "18446744073709551614"],
        ["NA", "na", "é", "=1+1"],
    ],
)
def test_ids_stay_exact(read, ids):
    filler = "".join(f"{n},2024-01-01,{ids[0]}\n" for n in range(1000, 2000))
    rows = [f"{s},2024-01-0{1 + 5 * bool(n)},{i}\n" for n, s in enumerate(ids) for i in ids]
    if ids[0] == "NA":
        filler = ""
    split = read("session,time,item\n" + filler + "".join(rows), min_item_clicks=1)
    assert [str(raw) for raw in split.items["raw_id"]] == ids
    assert [str(raw) for raw in split.test_sessions.ids] == ids[1:]


def test_columns_and_attributes_can_be_named(read):
    text = "visit,when,sku,Number,shop\n" + own_log().partition("\n")[2].replace("\n", ",7,x\n")
    names = {"session_column": "Visit", "time_column": "when", "item_column": "sku"}
    assert content(read(text, **names)) == content(read(own_log()))
    assert read(text, **names).items.columns == ["number", "raw_id", "Number", "shop"]
    assert read(text, **names, attributes=["shop"]).items.row(0)[2:] == (["x"],)


@pytest.mark.parametrize(
    "change",
    [
        pl.col("time"),
        pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata"),
        pl.col("time").dt.epoch("ms"),
        pl.col("time").cast(pl.String),
        pl.col("item").cast(pl.Float64),
        pl.col("item").cast(pl.String).cast(pl.Categorical),
        pl.struct(tags=pl.concat_list("item")).alias("details"),
    ],
    ids=str,
)
def test_a_parquet_log_reads_as_its_csv(read, tmp_path, change):
    raw = tmp_path / "log [1].data"
    pl.DataFrame(ROWS, ["session", "time", "item"], orient="row").with_columns(
        change
    ).write_parquet(raw)
    assert pair(datasets.prepare("custom", raw).test) == pair(read(own_log()).test)


@pytest.mark.parametrize(
    ("item", "message"),
    [(None, "item is empty"), (2.0**53, "too large to be exact"), (0.5, "not an id")],
)
def test_a_bad_parquet_row_is_named(tmp_path, item, message):
    frame = pl.DataFrame({"session": 1, "time": logs.START, "item": [1.0] * 700 + [item]})
    frame.write_parquet(tmp_path / "log.parquet")
    with pytest.raises(InputError, match=f"row 700: .*{message}"):
        datasets.prepare("custom", tmp_path / "log.parquet")
