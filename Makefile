# Each target makes the environment that it needs. Python 3.10+ and Rust 1.89+ must be installed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find rust -name '*.rs' -o -name Cargo.toml)
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test test-heavy test-all lint bench dist

demo: .venv/.built
	$(BIN)/ranktally demo

test: .venv/.built .venv/.group-test
	cargo test --locked --quiet -p ranktally-core -p ranktally-io
	$(BIN)/pytest -q -m "not heavy"

# Needs Java 17 for Spark, and SeaweedFS's weed for S3.
test-heavy: .venv/.built .venv/.group-all
	$(BIN)/pytest -q -m heavy

test-all: test test-heavy

lint: .venv/.built .venv/.group-lint
	cargo fmt --check
	cargo clippy --locked --quiet --workspace --all-targets -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

BENCH ?= scorer shapes dumps jobs embeddings shortcuts search
bench: .venv/.built .venv/.group-bench
	for name in $(BENCH); do env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benches/$$name.py || exit; done

dist: .venv/.tools
	$(BIN)/maturin build --release --sdist --out dist --interpreter $(BIN)/python

.venv/.tools:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv "maturin>=1.9,<2"
	touch $@

.venv/.built: .venv/.tools $(SOURCES)
	VIRTUAL_ENV=$(CURDIR)/.venv PATH="$(BIN):$$PATH" maturin develop --release --locked --uv
	touch $@

.venv/.group-%: .venv/.tools pyproject.toml
	$(INSTALL) --group $*
	touch $@
