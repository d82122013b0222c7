.PHONY: generate generate-contract lint-contract

# A part that generates from api/openapi.json adds a target here, which needs generate-contract.
generate: generate-contract ## Write every file that is made from the control plane's models

# This does not rebuild the programs first, because the header that it writes may be what is broken.
generate-contract: .venv/packages
	@test -e .venv/built || $(MAKE) --no-print-directory setup
	$(BIN)/python -m contract

lint: lint-contract

lint-contract: setup
	$(BIN)/python -m contract --check
