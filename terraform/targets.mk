TOFU_VERSION := 1.11.5
TOFU := build/tofu/bin/tofu
TFPLUGINDOCS := github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v0.25.0

PROVIDER_VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
PROVIDER_FILES := $(shell find terraform/provider -name '*.go' -not -name '*_test.go' -o -name 'go.*') api/openapi.json
PROVIDER_MIRROR := build/terraform/mirror
PROVIDER_PATH = evenwire.internal/evenwire/evenwire/$(PROVIDER_VERSION)/$$(go env GOOS)_$$(go env GOARCH)
# One set of flags, so that building, vetting and testing compile the dependencies only once.
GO_SETTINGS := CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false'
PROVIDER_GO := $(GO_SETTINGS) go -C terraform/provider

.PHONY: terraform-provider terraform-tools tfplugindocs generate-terraform test-provider-units lint-terraform

terraform-provider: build/terraform/tofurc ## Build the Terraform provider into build/terraform/mirror

terraform-tools: terraform-provider
	scripts/conda.sh build/tofu opentofu=$(TOFU_VERSION)

build/terraform/tofurc: $(PROVIDER_FILES) pyproject.toml
	@scripts/packages.sh terraform
	$(PROVIDER_GO) build -ldflags=-s \
		-o "$(CURDIR)/$(PROVIDER_MIRROR)/$(PROVIDER_PATH)/terraform-provider-evenwire_v$(PROVIDER_VERSION)"
	@printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' \
		"$(CURDIR)/$(PROVIDER_MIRROR)" > $@

tfplugindocs: terraform-tools
	$(CACHED) build/tfplugindocs true "$(GO_SETTINGS) GOBIN=\$$OUT go install -ldflags=-s $(TFPLUGINDOCS)"

generate: generate-terraform

# A second make builds the provider, because this one may have read the old contract's time.
generate-terraform: generate-contract
	@$(MAKE) --no-print-directory tfplugindocs
	terraform/provider/reference.sh terraform/provider/docs

test-deploy: terraform-tools test-provider-units

test-provider-units: terraform-provider
	$(PROVIDER_GO) test ./internal/...

lint: lint-terraform

lint-terraform: tfplugindocs
	@! gofmt -d terraform/provider api/*.go 2>&1 | grep .
	$(PROVIDER_GO) vet ./...
	$(TOFU) fmt -check -diff -recursive terraform
	@terraform/provider/reference.sh build/terraform/docs
	@diff -ru terraform/provider/docs build/terraform/docs || \
		{ echo "The provider's reference is stale. Run: make generate" >&2; exit 1; }
