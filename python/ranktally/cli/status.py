"""The exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    CRASHED = 3
    # As a shell reports SIGINT and SIGPIPE.
    INTERRUPTED = 130
    PIPE_CLOSED = 141
