PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv
WITH_R := PATH="$(CURDIR)/.r/bin:$$PATH" MCMCBRIDGE_ENGINE="$(CURDIR)/$(BIN)/mcmcbridge"
FLOORS := build/floors
# The oldest that pyproject.toml allows. The oldest libraries have no wheels for the newest Pythons.
FLOOR_PYTHON ?= 3.11

.PHONY: demo test test-python test-r test-floors test-floors-short lint calibration benchmark r

demo: $(BIN)/.installed
	$(BIN)/mcmcbridge do examples/hurdle.do
	mkdir -p build
	$(BIN)/mcmcbridge run --data fixtures/wages.dta \
	  'bayesmh lwage educ exper urban i.region, likelihood(normal({var})) prior({lwage:}, flat) prior({var}, jeffreys) rseed(1) saving(build/wage, replace)'

test: $(BIN)/.installed r
	$(MAKE) -j2 -o r test-r test-python

test-python: $(BIN)/.installed r
	$(BIN)/pytest -q -n auto --dist worksteal

# The build has run the vignette, so the check need not.
test-r: $(BIN)/.installed r
	rm -rf build/r && mkdir -p build/r
	cd build/r && $(WITH_R) R CMD build ../../r_pkg
	cd build/r && $(WITH_R) \
	  R_PROFILE_USER="$(CURDIR)/tools/offline.Rprofile" \
	  R CMD check --no-manual --no-vignettes --no-build-vignettes --run-donttest mcmcbridge_*.tar.gz
	! grep -E '^Status: .*(ERROR|WARNING)' build/r/mcmcbridge.Rcheck/00check.log

# With every dependency at the lowest version that pyproject.toml allows. The oldest matplotlib
# calls pyparsing by names that are deprecated now.
test-floors: $(FLOORS)/.installed r
	$(FLOORS)/bin/pytest -q -n auto -W ignore::pyparsing.PyparsingDeprecationWarning \
	  $(patsubst %,tests/test_%.py,data_files encodings times hostile_files chain_files imported_chains \
	  python_evaluators prediction bayesgraph bayesfactor surroundings)

test-floors-short: $(FLOORS)/.installed r
	$(FLOORS)/bin/pytest -q tests/test_data_files.py tests/test_times.py \
	  -k "every_kind or parquet or spell or counted"

lint: $(BIN)/.installed r
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	mkdir -p build/library && $(WITH_R) R CMD INSTALL -l build/library r_pkg
	$(WITH_R) R_LIBS=build/library Rscript tools/lint.R

calibration: $(BIN)/.installed r
	$(BIN)/python tests/calibration.py
	$(BIN)/python tests/hard_posteriors.py
	$(BIN)/python tests/quantile_coverage.py
	$(BIN)/python tests/multilevel_grid.py

benchmark: $(BIN)/.installed r
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/families.py
	$(BIN)/python benchmarks/many_groups.py
	$(BIN)/python benchmarks/postestimation.py
	$(BIN)/python benchmarks/dipper.py
	$(WITH_R) $(BIN)/python benchmarks/interfaces.py
	$(WITH_R) $(BIN)/python benchmarks/bayes_factors.py
	$(BIN)/python benchmarks/r_evaluators.py
	$(WITH_R) $(BIN)/python benchmarks/formats.py

r:
	tools/install_r.sh

# In ABI mode rpy2 needs no R to be built, and then works with any.
$(BIN)/.installed: pyproject.toml uv.lock | $(UV)
	RPY2_CFFI_MODE=ABI $(UV) sync --frozen --all-extras --python $(PYTHON)
	$(BIN)/python -m compileall -q bridge
	touch $@

$(FLOORS)/.installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(FLOOR_PYTHON) $(FLOORS)
	$(UV) pip compile --quiet --python $(FLOORS) --resolution lowest-direct --extra netcdf \
	  pyproject.toml > $(FLOORS)/lowest.txt
	$(UV) pip install --quiet --python $(FLOORS) --no-compile-bytecode -r $(FLOORS)/lowest.txt \
	  --editable . hypothesis mpmath openpyxl pytest pytest-xdist
	touch $@

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
