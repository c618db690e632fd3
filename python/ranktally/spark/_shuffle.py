"""Moves rows between executors as packets of Arrow data, one for each bucket of keys.

Spark hands the columns of a file to Python as they are, but converts shuffled rows one by one. In
packets, a join takes a third of the time.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from ranktally import _core
from ranktally.errors import RanktallyError

PACKETS = "bucket long, input string, task long, number long, content binary"
# How much a task holds before it sends a packet to each bucket.
_HELD_BYTES = 64 << 20


class Packer(NamedTuple):
    input: str
    names: list[str]
    keys: list[str]
    buckets: int
    drops_null_keys: bool

    def pack(self, batches: Iterator[Any]) -> Iterator[Any]:
        context = TaskContext.get()
        task = context.partitionId() if context else 0
        for number, table in enumerate(_in_tables(batches)):
            [rows] = table.rename_columns(self.names).combine_chunks().to_batches()
            contents = {bucket: _serialized(own) for bucket, own in self._deal(rows)}
            same = [[value] * len(contents) for value in (self.input, task, number)]
            columns = [list(contents), *same, list(contents.values())]
            if contents:
                yield pa.record_batch(columns, [own.split()[0] for own in PACKETS.split(",")])

    def _deal(self, rows: Any) -> Iterator[tuple[int, Any]]:
        places = [_core.locate_column(self.names, key) for key in self.keys]
        if self.drops_null_keys:
            rows = rows.filter(rows.column(places[0][0]).is_valid())
        try:
            order, sizes = _core.deal_by_key(
                [(rows.column(at), path) for at, path in places], self.buckets
            )
        except RanktallyError:
            # The task that ranks these rows reports them, without being tried again.
            yield 0, rows
            return
        rows = rows.take(order)
        for bucket, (end, size) in enumerate(zip(np.cumsum(sizes), sizes, strict=True)):
            if size:
                yield bucket, rows.slice(end - size, size)


def _in_tables(batches: Iterator[Any]) -> Iterator[Any]:
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.nbytes
        if size >= _HELD_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _serialized(rows: Any) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_batch(rows)
    return bytes(sink.getvalue())


def unpack(batches: Iterator[Any]) -> Iterator[dict[str, list[Any]]]:
    """For each bucket, the batches of each input. The packets must come sorted by bucket."""
    packets = (
        (bucket, input, content.as_buffer())
        for batch in batches
        for bucket, input, content in zip(
            batch["bucket"].to_pylist(), batch["input"].to_pylist(), batch["content"], strict=True
        )
    )
    for _, own in itertools.groupby(packets, key=lambda packet: packet[0]):
        inputs: dict[str, list[Any]] = {}
        for _, input, content in own:
            # A copy, since a packet lies at any offset and Arrow's arrays must be aligned.
            aligned = pa.allocate_buffer(content.size)
            pa.FixedSizeBufferWriter(aligned).write(content)
            inputs.setdefault(input, []).extend(pa.ipc.open_stream(aligned))
        yield inputs
