# Needs Go and Python 3.10 or later. Other tools are installed in .tools and .venv.
GOLANGCI_VERSION := v2.12.2
GOLANGCI := $(CURDIR)/.tools/$(GOLANGCI_VERSION)/golangci-lint
# A cache shared between checkouts replays the findings of one in another, without its nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/cache
VENV := .venv/installed
BIN := .venv/bin
# The packages that the assembly serves directly.
ENGINE := ./internal/engine/vec ./internal/engine/lattice ./dense ./solver

.PHONY: build test lint test-go test-python test-torch test-wheel test-pages test-arm64 generate check-generated fuzz bench wheels

build:
	CGO_ENABLED=0 go build -trimpath -o bin/crfine ./cmd/crfine

test: lint check-generated test-go test-python

lint: $(GOLANGCI) $(VENV)
	$(GOLANGCI) run ./...
	cd internal/engine/vec/gen && $(GOLANGCI) run ./...
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-go:
	go test ./...
	go test -tags purego $(ENGINE)
	go test -race -short ./...

test-python: $(VENV)
	$(BIN)/pytest

# Installs PyTorch, which takes about 6 GB.
test-torch: .venv/torch-installed
	$(BIN)/mypy python/crfine/torch.py bench
	$(BIN)/pytest $$(grep -lw torch python/tests/test_*.py)

test-wheel: $(VENV)
	$(BIN)/pytest python/tests/wheel_checks.py

# Needs chromium, or another build of it named in CHROMIUM.
test-pages: .venv/pages-installed
	$(BIN)/pytest python/tests/page_checks.py

# Needs qemu-user.
test-arm64:
	GOARCH=arm64 go test -short -exec qemu-aarch64 $(ENGINE)
	for system in linux darwin windows; do GOOS=$$system GOARCH=arm64 go vet ./... || exit 1; done

generate:
	go generate ./internal/engine/vec

check-generated:
	before=$$(cat internal/engine/vec/kernels_* | cksum) && go generate ./internal/engine/vec && \
	test "$$before" = "$$(cat internal/engine/vec/kernels_* | cksum)" || { echo "the assembly was out of date"; exit 1; }

FUZZTIME ?= 30s
fuzz:
	grep -rE '^func Fuzz' --include='*_test.go' . | sed -E 's|/[^/]*:func (Fuzz[A-Za-z0-9]*).*| \1|' | \
	while read -r package target; do go test $$package -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) || exit 1; done

# make bench DATA=folder ARGS="sets --limit 2"
bench: $(VENV)
	$(BIN)/pip install --quiet -e '.[bench]'
	$(BIN)/python -m bench $(DATA) $(ARGS)

wheels: $(VENV)
	PATH="$(CURDIR)/$(BIN):$$PATH" sh python/wheels.sh

# Its sources and objects are many times its size, so they stay out of Go's caches.
$(GOLANGCI):
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	GOBIN=$(dir $@) GOCACHE=$$scratch/objects GOMODCACHE=$$scratch/sources go install -modcacherw github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(VENV): pyproject.toml
	python3 -m venv .venv
	$(BIN)/pip install --quiet --no-compile -e '.[test]'
	touch $@

.venv/torch-installed: $(VENV)
	$(BIN)/pip install --quiet --no-compile -e '.[torch]'
	touch $@

.venv/pages-installed: $(VENV)
	$(BIN)/pip install --quiet --no-compile 'playwright>=1.50'
	touch $@
