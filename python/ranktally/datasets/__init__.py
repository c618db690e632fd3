"""Raw click logs to train, validation and test cases, by the papers' protocols."""

from ranktally._extras import needs_extra

with needs_extra("datasets"):
    from ranktally.datasets._cases import Case, Cases
    from ranktally.datasets._prepare import PROTOCOLS, prepare
    from ranktally.datasets._sessions import Sessions
    from ranktally.datasets._split import Split, load

__all__ = ["PROTOCOLS", "Case", "Cases", "Sessions", "Split", "load", "prepare"]
