PYTHON ?= python3
BIN := .venv/bin
AGENT_CLIS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5
GEMINI_CLI := @google/gemini-cli@0.72.0
ACP_CLIS := @github/copilot@1.0.102 @qwen-code/qwen-code@0.24.4
JS_RUNNERS := jest@30.5.2 vitest@4.1.12
NPM_INSTALL := npm install --prefix .tools --no-package-lock --no-fund --no-audit --loglevel=error

.PHONY: demo test quick lint bench bench-peers

demo: .venv/.installed
	@$(BIN)/treadle demo

test: lint .tools/.installed
	$(BIN)/pytest -q -n 4 --dist worksteal

quick: lint
	$(BIN)/pytest -q -n 2 tests/core tests/steps tests/sources tests/guards

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/.dev-installed
	$(BIN)/python -m bench $(MEASURES)

bench-peers: .venv/.installed
	mkdir -p .tools/peers
	$(NPM_INSTALL) --prefix .tools/peers ralphy-cli@4.7.2 ralph-tui@0.11.0 bun
	$(BIN)/python -m bench peers

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	@touch $@

# The tests use this pip. Debian's is too old to uninstall a package whose files are links.
.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install -q -e ".[dev]" "pip>=23.2"
	@touch $@

# The last step fills Go's build cache, so that no test waits for the standard library.
.tools/.installed: Makefile
	mkdir -p .tools/js
	$(NPM_INSTALL) $(AGENT_CLIS)
	$(NPM_INSTALL) --ignore-scripts $(GEMINI_CLI) $(ACP_CLIS)
	$(NPM_INSTALL) --prefix .tools/js $(JS_RUNNERS)
	-PATH="$(CURDIR)/.tools/go/bin:$$PATH" GOCACHE="$(CURDIR)/.tools/go-cache" go build os/exec testing/...
	@touch $@
