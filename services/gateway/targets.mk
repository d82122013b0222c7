GATEWAY_GO := services/gateway/go.sh

.PHONY: test-gateway-units test-gateway-fuzz lint-gateway

test-gateway: test-gateway-units

test-gateway-units: setup
	$(GATEWAY_GO) test ./...

# Go compiles everything again for its fuzzers, so the quick tier runs only their seeds.
test-lanes: test-gateway-fuzz

# The budget is a count, because Go 1.26 can report the end of a time budget as a failure
# (golang/go#75804).
test-gateway-fuzz: ## Fuzz each of the gateway's parsers with EVENWIRE_FUZZ_EXAMPLES inputs, or 200,000
	@cd services/gateway && grep -ro '^func Fuzz[A-Za-z]*' . | while IFS=' :' read -r file _ name; do \
		./go.sh test "$${file%/*}" -run '^$$' -fuzz "^$$name$$" -fuzzminimizetime 20x \
			-fuzztime "$${EVENWIRE_FUZZ_EXAMPLES:-200000}x" || exit; \
	done

lint: lint-gateway

lint-gateway: setup
	@! "$$($(GATEWAY_GO) env GOROOT)/bin/gofmt" -d services/gateway 2>&1 | grep .
	$(GATEWAY_GO) vet ./...
