"""The errors that bad input raises."""


class RanktallyError(Exception):
    """Base of every error that ranktally raises for bad input."""


class InputError(RanktallyError, ValueError):
    """A value, shape or file that cannot be scored as it is."""


class InputTypeError(RanktallyError, TypeError):
    """An argument of a type that cannot be scored."""


class MissingExtraError(RanktallyError, ImportError):
    """An optional part was used without its dependencies."""
