# The everyday commands. CMake does the building; see docs/development.md.
PRESET ?= release
BUILD := build$(if $(filter release,$(PRESET)),,-$(PRESET))
JOBS ?= $(shell nproc)
VENV ?= .venv
PYTHON := $(abspath $(VENV))/bin/python
FUZZ_FOLDER ?= $(WEFT_CACHE)/fuzz
DIST ?= manylinux manylinux-aarch64 musl musl-aarch64 windows
PORTS := manylinux manylinux-aarch64 musl musl-aarch64 windows macos macos-aarch64
CMAKE_BUILD := cmake --build $(BUILD) --parallel $(JOBS)
# A test that takes this long is taken to hang, and fails by name.
TEST_SECONDS ?= $(if $(filter 1,$(WEFT_TEST_FULL)),7200,900)
CTEST := ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --timeout $(TEST_SECONDS)
PYTEST := $(PYTHON) -m pytest -o faulthandler_timeout=$(TEST_SECONDS) -o faulthandler_exit_on_timeout=1

export VENV
export WEFT_BUILD := $(abspath $(BUILD))
export WEFT_TEST_DATA ?= $(wildcard $(abspath ../shared))
export WEFT_CACHE ?= $(HOME)/.cache/weftnn
export WEFT_TORCH_PYTHON ?= $(abspath $(VENV))-models/bin/python
MAKEFLAGS += --no-print-directory

.NOTPARALLEL:
.PHONY: all configure test test-c test-python test-clients test-emulated test-emulated-here test-full fuzz coverage torch models architectures decoders trained trees bench bench-accuracy bench-architectures bench-generation bench-many-cores bench-operators bench-startup bench-stopping bench-quantize bench-table bench-trained bench-trees drivers demo lint format install clean
.PHONY: dist test-ports test-web demo-web bench-web bench-wine

all: configure
	$(CMAKE_BUILD)

configure:
	@tools/setup --if-possible build
	@tools/setup $(filter $(PORTS),$(PRESET))
	@$(if $(filter wasm,$(PRESET)),tools/setup web)
	@CMAKE_GENERATOR="$$(command -v ninja >/dev/null && echo Ninja || echo Unix Makefiles)" \
	  cmake --preset $(PRESET) $(CMAKE_ARGS)

test:
	@tools/setup build test python
	@$(MAKE) test-c test-python

test-c: configure
	$(CMAKE_BUILD) --target c_tests
	$(CTEST) $(CTEST_ARGS)

test-python: all
	$(CMAKE_BUILD) --target examples bench_programs
	$(PYTEST) $(PYTEST_ARGS)

# Other people's programs, on weftnn in ONNX Runtime's place. SAMPLE=1 runs the few that CI does.
test-clients:
	@tools/setup build test python $(if $(SAMPLE),,clients)
	@$(MAKE) all $(if $(SAMPLE),,torch)
	WEFT_TEST_CLIENTS=1 $(PYTEST) -m "clients$(if $(SAMPLE), and sample)" $(PYTEST_ARGS)

# The WebAssembly build, in Chromium and Node.js. SAMPLE=1 runs the few tests that CI does, which
# need no native build.
test-web:
	@tools/setup test python
	@$(if $(SAMPLE),,$(MAKE) all models MODELS="mobilenet_v2 minilm_int8 mobilenet_v2_qdq")
	@$(MAKE) all PRESET=wasm
	WEFT_TEST_WEB=1 $(PYTHON) -m pytest tests/python/test_web.py $(if $(SAMPLE),-m sample) $(PYTEST_ARGS)

# The kernels for other x86-64 CPUs and for Arm. SEEDS caps each test's random cases.
test-emulated:
	@tools/setup build test emulators
	@$(MAKE) test-emulated-here
	@$(MAKE) test-emulated-here PRESET=aarch64

test-emulated-here: configure
	$(CMAKE_BUILD) --target emulated_tests
	WEFT_TEST_SEEDS=$(SEEDS) $(CTEST) --build-config emulated --label-regex emulated --no-tests=error $(CTEST_ARGS)

# Builds for other systems, and tests them. SAMPLE=1 does a quick part.
test-ports:
	@tools/setup build test python windows wine
	@tools/with_wine tools/test_ports

dist:
	@tools/setup build dist
	@for preset in $(DIST) $(if $(filter-out windows,$(DIST)),wasm); do \
	  $(MAKE) all PRESET=$$preset || exit; done
	.ports/packaging/bin/python tools/dist.py $(DIST)

test-full: models
	@tools/setup clients
	WEFT_TEST_FULL=1 $(MAKE) test
	$(if $(filter x86_64,$(shell uname -m)),@$(MAKE) test-emulated)

fuzz:
	@tools/setup build test fuzz python
	@$(MAKE) all
	@$(MAKE) configure PRESET=fuzz
	cmake --build build-fuzz --parallel $(JOBS) --target fuzz_targets
	$(PYTHON) tests/fuzz/seeds.py $(FUZZ_FOLDER)
	$(PYTHON) tests/fuzz/run.py build-fuzz/fuzz $(FUZZ_FOLDER) --jobs $(JOBS) $(FUZZ_ARGS)

# The tests that are left out install the library, or use the release build.
coverage: drivers
	@mkdir -p build-coverage && find build-coverage -name '*.gcda' -delete
	@$(MAKE) test PRESET=coverage PYTEST_ARGS="-k 'not install' --ignore tests/python/test_node.py"
	$(PYTHON) -m gcovr build-coverage -j $(JOBS) --html-details build-coverage/report/ --txt

demo:
	@tools/setup build
	@$(MAKE) all
	$(BUILD)/weftnn run examples/digits/model.onnx -i examples/digits/picture.png \
	  --top 3 --labels examples/digits/labels.txt

demo-web:
	@$(MAKE) all PRESET=wasm
	node examples/web/serve.mjs $(PORT)

# PyTorch is installed only if WEFT_TORCH_PYTHON names no Python that has it.
torch:
	@$(if $(filter file,$(origin WEFT_TORCH_PYTHON)),tools/setup models)

models: torch
	$(WEFT_TORCH_PYTHON) bench/models/make_models.py --keep $(WEFT_CACHE)/models $(MODELS)

bench: models
	@tools/setup build bench
	@$(MAKE) all
	$(CMAKE_BUILD) --target fma_peak
	$(VENV)-bench/bin/python bench/compare.py $(MODELS) $(BENCH_ARGS)
	$(if $(filter mlp,$(or $(MODELS),mlp)),$(VENV)-bench/bin/python bench/python_call.py $(WEFT_CACHE)/models/mlp)

bench-many-cores: models
	@tools/setup build bench
	@$(MAKE) all
	$(VENV)-bench/bin/python bench/many_cores.py $(MODELS) $(BENCH_ARGS)

bench-operators:
	@tools/setup build bench
	@$(MAKE) all
	$(VENV)-bench/bin/python bench/operator_speed.py $(CASES) $(BENCH_ARGS)

bench-stopping:
	@$(MAKE) models trained MODELS=
	@tools/setup build bench
	@$(MAKE) all
	$(VENV)-bench/bin/python bench/stopping.py $(MODELS) $(BENCH_ARGS)

bench-startup:
	@$(MAKE) models trained MODELS=
	@tools/setup build bench
	@$(MAKE) all
	$(VENV)-bench/bin/python bench/startup.py $(MODELS) $(BENCH_ARGS)

bench-web:
	@tools/setup test python
	@$(MAKE) models MODELS="$(or $(MODELS),mobilenet_v2 resnet50 minilm minilm_int8)"
	@$(MAKE) all PRESET=wasm
	$(PYTHON) bench/in_browser.py $(MODELS) $(BENCH_ARGS)

bench-wine: models
	@tools/setup build python wine
	@$(MAKE) all
	@$(MAKE) all PRESET=windows
	tools/with_wine $(PYTHON) bench/under_wine.py $(MODELS) $(BENCH_ARGS)

# A run of mlp through ONNX Runtime's C table, on our library and on the real one.
bench-table:
	@tools/setup build python
	@$(MAKE) models all MODELS=mlp
	$(CMAKE_BUILD) --target onnxruntime_call
	ORT_DISABLE_TELEMETRY=1 $(BUILD)/bench/onnxruntime_call $(WEFT_CACHE)/models/mlp/model.onnx \
	  $(BUILD)/onnxruntime/libonnxruntime.so.1 $(VENV)/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.1.*

architectures: torch
	$(WEFT_TORCH_PYTHON) bench/models/architectures.py --keep $(WEFT_CACHE)/architectures

bench-architectures: architectures
	@tools/setup build bench
	@$(MAKE) all
	$(CMAKE_BUILD) --target fma_peak
	$(VENV)-bench/bin/python bench/compare.py $(MODELS) --models $(WEFT_CACHE)/architectures \
	  --output $(BUILD)/benchmark-architectures $(BENCH_ARGS)
	$(VENV)-bench/bin/python bench/long_inputs.py $(WEFT_CACHE)/architectures/llama_dynamo/model.onnx

trained:
	@tools/setup optimum
	HF_HUB_CACHE=$(WEFT_CACHE)/hub $(VENV)-clients/bin/python bench/models/make_trained.py \
	  --keep $(WEFT_CACHE)/trained-set $(MODELS)

bench-trained: trained
	@tools/setup build bench
	@$(MAKE) all
	$(CMAKE_BUILD) --target fma_peak
	$(VENV)-bench/bin/python bench/compare.py $(MODELS) --models $(WEFT_CACHE)/trained-set \
	  --output $(BUILD)/benchmark-trained $(BENCH_ARGS)

bench-quantize:
	@tools/setup build bench
	@$(MAKE) trained all MODELS="$(or $(MODELS),minilm_padded reranker whisper_encoder smollm2)"
	$(VENV)-bench/bin/python bench/quantize.py $(MODELS) $(BENCH_ARGS)

bench-accuracy: trained
	@tools/setup build bench
	@$(MAKE) all
	$(VENV)-bench/bin/python bench/accuracy.py $(MODELS) $(BENCH_ARGS)

decoders: torch
	$(WEFT_TORCH_PYTHON) bench/models/make_decoders.py $(WEFT_CACHE)/decoders

bench-generation: decoders
	@tools/setup build bench llama
	@$(MAKE) all
	$(VENV)-llama/bin/python bench/models/make_gguf.py $(WEFT_CACHE)/decoders/q4_0.gguf
	$(VENV)-bench/bin/python bench/generation.py $(MODELS) --llama-cpp $(VENV)-llama/bin/python $(BENCH_ARGS)

trees:
	@tools/setup classical
	$(VENV)-classical/bin/python bench/models/make_trees.py $(WEFT_CACHE)/trees

bench-trees: trees
	@tools/setup build bench
	@$(MAKE) all
	$(VENV)-bench/bin/python bench/trees.py $(MODELS) $(BENCH_ARGS)

drivers:
	tools/setup drivers

lint:
	@tools/setup build test lint python
	@$(MAKE) configure
	tools/lint $(FILES)

format:
	@tools/setup lint python
	tools/lint --fix $(FILES)

install: all
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

clean:
	rm -rf build build-asan build-tsan build-fuzz build-coverage build-aarch64
	rm -rf build-minimal build-wasm $(PORTS:%=build-%) dist
