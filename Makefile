.PHONY: demo test lint

# make demo INPUT=path/to/frames plays your own.
demo:
	@scripts/with-env uq-tta demo $(if $(INPUT),"$(INPUT)")

test: lint
	scripts/with-env pytest

lint:
	scripts/with-env ruff check .
	scripts/with-env ruff format --check .
	scripts/with-env mypy
	scripts/with-env lint-imports
