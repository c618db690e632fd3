"""Draws docs/images/diginetica.png: the three baselines on the real Diginetica test set."""

from pathlib import Path

from timing import real_data

from ranktally import baselines, datasets
from ranktally.comparison import compare

IMAGE = Path(__file__).parent.parent / "docs" / "images" / "diginetica.png"


def main() -> None:
    split = datasets.load(real_data() / "diginetica")
    runs = {model: baselines.rank(model, split) for model in baselines.MODELS}
    sessions = {"session": split.test.session}
    slices = {"target": ["repeat" if repeat else "new" for repeat in split.test.repeat]}
    compare(runs, "hit@20", baseline="s-pop", groups=sessions, by=slices).plot(IMAGE)


if __name__ == "__main__":
    main()
