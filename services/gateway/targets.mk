GATEWAY_GO := services/gateway/go.sh

.PHONY: test-gateway-units test-gateway-fuzz lint-gateway

test-gateway: test-gateway-units

test-gateway-units: setup
	$(GATEWAY_GO) test ./...

# Go compiles everything again for its fuzzers, so the quick tier runs only their seeds.
test-lanes: test-gateway-fuzz

test-gateway-fuzz: ## Fuzz each of the gateway's parsers for EVENWIRE_FUZZ_SECONDS, or 10
	@cd services/gateway && grep -ro '^func Fuzz[A-Za-z]*' . | while IFS=' :' read -r file _ name; do \
		./go.sh test "$${file%/*}" -run '^$$' -fuzz "^$$name$$" -fuzzminimizetime 20x \
			-fuzztime "$${EVENWIRE_FUZZ_SECONDS:-10}s" || exit; \
	done

lint: lint-gateway

lint-gateway: setup
	@! "$$($(GATEWAY_GO) env GOROOT)/bin/gofmt" -d services/gateway 2>&1 | grep .
	$(GATEWAY_GO) vet ./...
