# Where scripts/setup puts Node.js, and where rustup puts Rust.
export PATH := $(CURDIR)/.tools/node/bin:$(PATH):$(HOME)/.cargo/bin

# A make that is given a bare command looks for it on the PATH that it started with.
SHELL := bash

# Another set of packages would give their dependencies other features, and so build them again.
BUILD_RELEASE := cargo build --locked --release -p flamekeep -p flamekeep-collector -p flamekeep-demo

.PHONY: help setup run test test-runtimes test-aarch64 lint dist check-install bench interop
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

setup: ## Install what building and running need, and nothing else
	@scripts/setup run

run: ## Build, then start the server and profile a demo service until Ctrl-C
	@scripts/setup run
	$(BUILD_RELEASE)
	@scripts/demo

test: ## Run every test, on real Postgres, perf events and Chromium
	@scripts/setup test
	cargo build --locked --workspace --all-targets
	cargo test --locked --workspace -- --include-ignored
	npm --prefix web run test
	npm --prefix web run test:browser
	scripts/check-deploy "$${CARGO_TARGET_DIR:-target}/debug"

test-runtimes: ## Run the tests of Java, Python, Node, Ruby and PHP on every supported version; needs root and micromamba
	@scripts/setup test
	scripts/test-runtimes $(ARGS)

test-aarch64: ## Run the collector's tests on an emulated aarch64 machine that counts cycles; ARGS picks some by name
	@scripts/setup test-aarch64
	scripts/test-aarch64 $(ARGS)

lint: ## Check formatting, lints and types, and that generated files are current
	@scripts/setup lint
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	shellcheck --external-sources .ci/run fuzz/api fuzz/run interop/run deploy/debian/*.post* \
		deploy/systemd/start-collector $$(grep -rlE '^#!.*\b(ba)?sh$$' scripts)
	.tools/python/bin/ruff check
	.tools/python/bin/ruff format --check
	.tools/python/bin/mypy
	npm --prefix web run lint
	npm --prefix web run typecheck
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --no-default-features \
		--target-dir "$${CARGO_TARGET_DIR:-target}" -- -D warnings
	scripts/sqlx-prepare --check
	cargo build --locked --workspace --all-targets
	npm --prefix web run api:check

dist: ## Build Debian packages of the server and the collector, in dist/
	@scripts/setup dist
	$(BUILD_RELEASE)
	@scripts/dist

check-install: dist ## Do the main job with `cargo install --git`, and with the packages in an emulated Debian; needs root
	@scripts/setup check-install
	scripts/check-install unpacked
	scripts/check-install vm
	scripts/check-install cargo

bench: ## Run the storage benchmark; ARGS="--help" lists its scenarios and options
	@scripts/setup bench
	$(BUILD_RELEASE)
	cargo build --locked --release -p flamekeep-bench
	"$${CARGO_TARGET_DIR:-target}/release/flamekeep-bench" run $(ARGS)

interop: ## Run released SDKs and clients against a live server; needs Go, a JDK and Maven
	@scripts/setup run
	cargo build --locked -p flamekeep
	interop/run "$${CARGO_TARGET_DIR:-target}/debug/flamekeep" $(ARGS)
