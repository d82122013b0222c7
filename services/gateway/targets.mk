GATEWAY_GO := services/gateway/go.sh

.PHONY: test-gateway-units lint-gateway

test-gateway: test-gateway-units

test-gateway-units: setup
	$(GATEWAY_GO) test ./...

lint: lint-gateway

lint-gateway: setup
	@! "$$($(GATEWAY_GO) env GOROOT)/bin/gofmt" -d services/gateway 2>&1 | grep .
	$(GATEWAY_GO) vet ./...
