# README.md describes demo, install, test and bench; CONTRIBUTING.md describes the rest.

export PATH := $(HOME)/.cargo/bin:$(PATH)

VERSION := $(shell sed -n 's/^Version: //p' DESCRIPTION)
TARBALL := _build/tempera_$(VERSION).tar.gz
STAGE := _build/source/tempera
TARGET := $(CURDIR)/src/rust/target
GENERATED := NAMESPACE R/extendr-wrappers.R inst/AUTHORS man

# `R CMD` gives cargo the environment it has during installation, so one cache serves both.
CARGO := cd src/rust && R CMD cargo

.NOTPARALLEL:
.PHONY: demo install test setup setup-develop build wrappers document lint lint-layers lint-rust \
  lint-r test-rust test-r check-generated tarball check reports check-install bench bench-sizes \
  calibration site clean

demo: install
	Rscript tools/demo.R _build/demo

install: setup
	CARGO_TARGET_DIR="$(TARGET)" R CMD INSTALL --clean .

test: check-generated lint test-rust check reports

setup:
	@tools/setup.sh run

setup-develop:
	@tools/setup.sh develop

build: setup-develop
	DEBUG=true ./configure
	cd src && R CMD SHLIB -o tempera.so entrypoint.c

wrappers: build
	Rscript tools/wrappers.R

document: wrappers
	Rscript tools/document.R
	Rscript tools/credits.R

check-generated:
	@rm -rf _build/before && mkdir -p _build/before && cp -R $(GENERATED) _build/before
	@$(MAKE) --no-print-directory document
	@for path in $(GENERATED); do diff -r _build/before/$$(basename $$path) $$path || \
	  { echo "$$path was out of date. It is now current: commit it."; exit 1; }; done

lint: lint-layers lint-rust lint-r

lint-layers:
	Rscript tools/layers.R

lint-rust: setup-develop
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

lint-r: build
	Rscript tools/lint.R

test-rust: setup-develop
	$(CARGO) test --locked --workspace

test-r: wrappers
	Rscript -e 'pkgload::load_all(compile = FALSE, quiet = TRUE)' \
	  -e 'testthat::test_dir("tests/testthat", "$(FILTER)", env = testthat::test_env("tempera"))'

# Built from a copy, since `R CMD build` would copy cargo's cache too. The vignettes run on the
# cached dev build.
tarball: setup-develop
	rm -rf $(STAGE) && mkdir -p $(STAGE)
	tar -cf - --exclude=./_build --exclude=./.git --exclude=./src/rust/target . | tar -xf - -C $(STAGE)
	Rscript tools/vendor.R $(STAGE)/src/rust/vendor.tar.xz
	cd _build && DEBUG=true CARGO_TARGET_DIR="$(TARGET)" R CMD build source/tempera

check: tarball
	Rscript tools/check.R $(TARBALL) _build

reports: check
	R_LIBS="$(CURDIR)/_build/tempera.Rcheck:$$R_LIBS" \
	  tools/with-quarto.sh Rscript tools/render-reports.R _build/reports

# With INSTALLED=true, these use the copy of tempera that R already has.
CURRENT := $(if $(INSTALLED),,install)

bench: $(CURRENT)
	Rscript inst/benchmarks/compare.R $(W)

bench-sizes: $(CURRENT)
	Rscript inst/benchmarks/sizes.R $(W)

calibration: $(CURRENT)
	Rscript inst/studies/calibration.R 500 inst/studies/calibration-results.csv

check-install: tarball
	tools/check-install.sh $(TARBALL)

site:
	Rscript -e 'pkgdown::build_site(override = list(destination = "_build/site"))'

clean:
	rm -rf _build src/rust/target src/Makevars src/*.o src/*.so
