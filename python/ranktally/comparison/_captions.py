"""The sentences that say how a comparison was made, and when to doubt it."""

from collections.abc import Iterator

from ranktally._result import _NOTES
from ranktally.comparison._inference import TESTS
from ranktally.comparison._results import Results

# Below this, the t-test and the bootstrap raise more false alarms than alpha promises.
_FEW_CLUSTERS = 30


def confidence(comparison: Results) -> str:
    return f"{100 * (1 - comparison._method.alpha):.10g}% interval"


def legend(comparison: Results) -> str:
    baseline = comparison.settings["baseline"]
    if baseline is None:
        return "Best in bold. Superscripts number the models that a model beats significantly."
    return f"Best in bold. Significantly better (*) or worse (†) than {baseline}."


def clustering(comparison: Results) -> str:
    by = comparison.settings["clustered_by"]
    if by is None:
        return "not clustered: cases are treated as independent"
    return f"clustered by {by} ({comparison.clusters:,} clusters)"


def method_notes(comparison: Results, details: bool) -> Iterator[str]:
    method = comparison._method
    cases = "weighted cases" if "weighted" in comparison.settings else "cases"
    yield (
        f"{comparison.cases:,} {cases}, paired by {comparison.settings['paired_by']}, "
        f"{clustering(comparison)}. Tie rule: {method.ties}."
    )
    test = f"Two-sided paired {TESTS[method.test]}"
    if method.test != "t":
        test += f" ({method.resamples:,} resamples, seed {method.seed})"
    whole, *slices = comparison._sections
    sizes = [len(whole.tests), sum(len(part.tests) for part in slices if part.clusters > 1)]
    correction = "no correction"
    if method.correction != "none":
        correction = f"{method.correction.title()} correction over {_count(sizes[0], 'test')}"
        if sizes[1]:
            correction += f", and separately over the slices' {_count(sizes[1], 'test')}"
    yield f"{test}, significant below {method.alpha:g}; {correction}."
    if details:
        kind = "bootstrap percentiles" if method.test == "bootstrap" else "from Student's t"
        yield f"Intervals are {kind}, and are not corrected."
    yield from _cautions(comparison, 1 if method.correction == "none" else max(sizes))
    for note, meaning in _NOTES.items():
        counts = [
            f"{name} {own[note]:,}" for name, own in comparison.notes.items() if own.get(note)
        ]
        if counts and (details or note != "tied"):
            yield f"{meaning.capitalize()}: {', '.join(counts)}."


def _cautions(comparison: Results, family: int) -> Iterator[str]:
    method, sections = comparison._method, comparison._sections
    unit = "cases" if comparison.settings["clustered_by"] is None else "clusters"
    if untested := sum(part.clusters < 2 for part in sections):
        yield f"Not tested, for having under two {unit}: {_count(untested, 'slice')}."
    few = sum(1 < part.clusters < _FEW_CLUSTERS for part in sections)
    if few and method.test != "permutation":
        where = "" if comparison.clusters < _FEW_CLUSTERS else f" in {_count(few, 'slice')}"
        yield (
            f"With under {_FEW_CLUSTERS} {unit}{where}, p-values can be too small; "
            "the permutation test is safer."
        )
    least_p = {"t": 0, "permutation": 1, "bootstrap": 2}[method.test] / (method.resamples + 1)
    if least_p * family >= method.alpha:
        yield f"Too few resamples for any of {_count(family, 'test')} to be significant."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
