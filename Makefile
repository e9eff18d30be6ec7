PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv

.PHONY: demo test lint benchmark

demo: $(BIN)/.installed
	$(BIN)/mcmcbridge do examples/hurdle.do
	mkdir -p build
	$(BIN)/mcmcbridge run --data fixtures/wages.dta \
	  'bayesmh lwage educ exper urban i.region, likelihood(normal({var})) prior({lwage:}, flat) prior({var}, jeffreys) rseed(1) saving(build/wage, replace)'

test: $(BIN)/.installed
	$(BIN)/pytest -q -n auto

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(BIN)/.installed
	$(BIN)/python benchmarks/run.py

$(BIN)/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --python $(PYTHON)
	$(BIN)/python -m compileall -q bridge
	touch $@

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
