# The everyday commands. CMake does the building; see docs/development.md.
PRESET ?= release
BUILD := build$(if $(filter release,$(PRESET)),,-$(PRESET))
JOBS ?= $(shell nproc)
VENV ?= .venv
PYTHON := $(abspath $(VENV))/bin/python
CMAKE_BUILD := cmake --build $(BUILD) --parallel $(JOBS)

export VENV
export WEFT_BUILD := $(abspath $(BUILD))
export WEFT_TEST_DATA ?= $(wildcard $(abspath ../shared))
MAKEFLAGS += --no-print-directory

.NOTPARALLEL:
.PHONY: all configure test test-c test-python test-full lint format clean

all: configure
	$(CMAKE_BUILD)

configure:
	@tools/setup --if-possible build
	@CMAKE_GENERATOR="$$(command -v ninja >/dev/null && echo Ninja || echo Unix Makefiles)" \
	  cmake --preset $(PRESET) $(CMAKE_ARGS)

test:
	@tools/setup build test python
	@$(MAKE) test-c test-python

test-c: configure
	$(CMAKE_BUILD) --target c_tests
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure $(CTEST_ARGS)

test-python: all
	$(CMAKE_BUILD) --target examples bench_programs
	$(PYTHON) -m pytest $(PYTEST_ARGS)

test-full:
	WEFT_TEST_FULL=1 $(MAKE) test

lint:
	@tools/setup build test lint python
	@$(MAKE) configure
	tools/lint $(FILES)

format:
	@tools/setup lint python
	tools/lint --fix $(FILES)

clean:
	rm -rf build build-asan build-tsan
