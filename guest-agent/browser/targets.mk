BROWSER := guest-agent/browser
BROWSER_BIOME = $(CONSOLE_TOOLS)/biome check --error-on-warnings --config-path=$(CONSOLE_CHECKS) \
	$(shell find $(BROWSER) -name '*.ts' -o -name '*.cjs')

.PHONY: client lint-browser format-browser

client: ## Build the browser's client alone, as build/client/files, and list its hashes
	@scripts/packages.sh build
	@$(BROWSER)/build.sh build/client/files build/client
	@cat build/client/files/build.txt

lint: lint-browser

lint-browser: console-tools client
	@scripts/packages.sh lint
	shellcheck $(BROWSER)/*.sh $(BROWSER)/recipe/*.sh
	$(BROWSER_BIOME)
	$(CONSOLE_TOOLS)/tsc --project $(BROWSER)/page
	$(CONSOLE_TOOLS)/tsc --project $(BROWSER)/worker
	bash -c '. $(BROWSER)/recipe/flags.sh && clang-tidy --quiet $(BROWSER)/*.c -- "$${flags[@]}" \
		-isystem build/client/wasm-libraries/include -Ihypervisor-core -Iguest-agent'

format: format-browser

format-browser: console-tools
	$(BROWSER_BIOME) --write
test-browser: client
