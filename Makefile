# Everything that these targets install or build goes under build/.

PYTHON ?= python3
VENV := build/venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

CPP_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')
NATIVE_INPUTS := $(shell find bindings cmake include src tests bench -name '*.cpp' -o -name '*.h' \
                   -o -name '*.cmake' -o -name CMakeLists.txt) CMakeLists.txt native-deps.yml
# The Python tests that also run under ASan and UBSan. They reach every binding, and are quick.
SANITIZED_TESTS := $(addprefix tests/python/,chat/test_chat.py chat/test_chat_rows.py \
                     dataset/test_stored_formats.py dataset/test_values.py \
                     formats/test_arrow_json.py loader tabular/test_write_table.py spec \
                     tokenizer/test_custom.py tokenizer/test_encoding.py translation/test_fields.py)

.PHONY: install demo test test-integration build-sanitizers test-sanitizers fuzz lint format wheel \
        bench clean

install: $(VENV)/.tokenmill

demo: install
	tokenmill prepare examples/demo/recipe.yaml --overwrite
	tokenmill inspect build/demo --row 0

test: install $(VENV)/.test
	cmake --build build/cmake --target tokenmill_tests
	build/cmake/tests/tokenmill_tests --gtest_brief=1
	pytest --numprocesses logical --maxprocesses 8

test-integration: install $(VENV)/.test $(VENV)/.frameworks $(VENV)/.scale build/s3/.ready \
                  build/consumers/.tokenmill
	TOKENMILL_CONSUMERS_PYTHON=$(CURDIR)/build/consumers/bin/python pytest tests/integration

build-sanitizers: build/address/build.ninja build/thread/build.ninja
	cmake --build build/address --target tokenmill_tests tokenmill_fuzz _core
	cmake --build build/thread --target tokenmill_tests

# The C++ tests also replay what the fuzzers have found. Python itself is not instrumented, so ASan
# is preloaded, and Python's leaks at exit are ignored.
test-sanitizers: build-sanitizers build/address/venv/.ready
	build/address/tests/tokenmill_tests --gtest_brief=1
	rm -rf build/address/package && mkdir build/address/package
	cp -r python/tokenmill build/address/package
	cp build/address/bindings/_core*.so build/address/package/tokenmill
	LD_PRELOAD="$$(build/clang/bin/clang++ -print-file-name=libclang_rt.asan-$(shell uname -m).so)" \
	  ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=$(CURDIR)/build/address/package \
	  build/address/venv/bin/python -m pytest --capture sys --numprocesses logical \
	  --maxprocesses 8 $(SANITIZED_TESTS)
	build/thread/tests/tokenmill_tests --gtest_brief=1 --gtest_filter='RunOrdered*:Threads*'

fuzz: install $(VENV)/.test build/address/build.ninja
	cmake --build build/address --target tokenmill_fuzz
	python tests/fuzz/run.py $(FUZZ)

lint: install $(VENV)/.test $(VENV)/.lint
	clang-format --dry-run --Werror $(CPP_FILES)
	ruff format --check
	ruff check
	mypy
	tokenmill config lint $(shell git ls-files 'examples/*.yaml')
	python tools/run_clang_tidy.py build/cmake

format: $(VENV)/.lint
	clang-format -i $(CPP_FILES)
	ruff check --fix-only
	ruff format

# Takes a Python, and the directory for its wheel.
define repaired_wheel
	rm -rf build/unrepaired build/wheel $(2)/tokenmill-*.whl
	$(1) -m pip wheel --quiet --no-deps --wheel-dir build/unrepaired . -Cbuild-dir=build/wheel
	PATH="$(CURDIR)/build/auditwheel/bin:$$PATH" auditwheel repair --wheel-dir $(2) build/unrepaired/*.whl
endef

wheel: $(BIN)/python build/auditwheel/.ready
	$(call repaired_wheel,$(BIN)/python,dist)

bench: install $(VENV)/.test $(VENV)/.scale build/peers/.ready build/next/.ready \
       build/consumers/.tokenmill build/consumers/.litdata build/s3/.ready
	cmake --build build/cmake --target bench_encode
	python -m compileall -q python  # As pip does for the peers.
	python bench/run.py $(BENCH)

clean:
	rm -rf build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.build $(VENV)/.test $(VENV)/.lint $(VENV)/.frameworks $(VENV)/.scale: $(VENV)/.%: requirements/%.txt | $(BIN)/python
	$(BIN)/pip install --quiet -r $<
	touch $@

$(VENV)/.tokenmill: $(VENV)/.build pyproject.toml $(NATIVE_INPUTS)
	$(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/cmake \
	  -Ccmake.define.TOKENMILL_TESTS=ON -Cbuild.targets=_core
	touch $@

build/peers/.ready build/next/.ready: build/%/.ready: requirements/%.txt
	$(PYTHON) -m venv build/$*
	build/$*/bin/pip install --quiet --upgrade -r $<
	touch $@

# PyPI's torch is a CUDA build of several gigabytes, so this environment comes from conda-forge.
CONDA = $(shell command -v micromamba || command -v mamba || echo conda)
build/consumers/.ready: requirements/consumers.yml requirements/consumers.txt
	rm -rf build/consumers
	$(CONDA) env create --yes --quiet --prefix $(CURDIR)/build/consumers --file $<
	build/consumers/bin/python -m pip install --quiet -r requirements/consumers.txt
	build/consumers/bin/python -m pip install --quiet --no-deps 'megatron-core==0.16.*'
	touch $@

# A peer of the loader. Its requirement torchvision would replace conda-forge's torch.
build/consumers/.litdata: build/consumers/.ready
	build/consumers/bin/python -m pip install --quiet boto3 obstore tifffile
	build/consumers/bin/python -m pip install --quiet --no-deps litdata
	touch $@

build/auditwheel/.ready build/ccache/.ready build/clang/.ready build/s3/.ready: build/%/.ready: requirements/%.yml
	rm -rf build/$*
	$(CONDA) env create --yes --quiet --prefix $(CURDIR)/build/$* --file $<
	touch $@

build/address/build.ninja build/thread/build.ninja: build/%/build.ninja: | build/clang/.ready $(VENV)/.build
	cmake --preset $*

# It sees the packages of build/venv, but not the editable install, which would take precedence.
build/address/venv/.ready: $(VENV)/.test
	$(BIN)/python -m venv --without-pip build/address/venv
	echo $(CURDIR)/$(VENV)/lib/python*/site-packages \
	  > "$$(echo build/address/venv/lib/python*/site-packages)/test_packages.pth"
	touch $@

# An install from a wheel, as a user's would be.
build/consumers/.tokenmill: build/consumers/.ready build/auditwheel/.ready $(VENV)/.tokenmill \
                            $(shell find python -name '*.py')
	$(call repaired_wheel,build/consumers/bin/python,build/consumers)
	build/consumers/bin/python -m pip uninstall --quiet --yes tokenmill
	build/consumers/bin/python -m pip install --quiet build/consumers/tokenmill-*.whl
	touch $@
