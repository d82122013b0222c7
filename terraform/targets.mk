TOFU_VERSION := 1.11.5
TOFU := build/tofu/bin/tofu

PROVIDER_VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
PROVIDER_FILES := $(shell find terraform/provider -name '*.go' -not -name '*_test.go' -o -name 'go.*')
PROVIDER_MIRROR := build/terraform/mirror
PROVIDER_PATH = evenwire.internal/evenwire/evenwire/$(PROVIDER_VERSION)/$$(go env GOOS)_$$(go env GOARCH)
# One set of flags, so that building, vetting and testing compile the dependencies only once.
PROVIDER_GO := CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false' go -C terraform/provider

.PHONY: terraform-provider terraform-tools terraform-docs test-provider-units lint-terraform

terraform-provider: build/terraform/tofurc ## Build the Terraform provider into build/terraform/mirror

terraform-tools: terraform-provider
	scripts/conda.sh build/tofu opentofu=$(TOFU_VERSION)

build/terraform/tofurc: $(PROVIDER_FILES) pyproject.toml
	@scripts/packages.sh terraform
	$(PROVIDER_GO) build -ldflags=-s \
		-o "$(CURDIR)/$(PROVIDER_MIRROR)/$(PROVIDER_PATH)/terraform-provider-evenwire_v$(PROVIDER_VERSION)"
	@printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' \
		"$(CURDIR)/$(PROVIDER_MIRROR)" > $@

terraform-docs: terraform-provider ## Write the provider's reference from its schema
	rm -rf terraform/provider/docs
	$(PROVIDER_GO) run ./cmd/docs examples docs

test-deploy: terraform-tools test-provider-units

test-provider-units: terraform-provider
	$(PROVIDER_GO) test ./internal/...

lint: lint-terraform

lint-terraform: terraform-tools
	@! gofmt -d terraform/provider 2>&1 | grep .
	$(PROVIDER_GO) vet ./...
	$(TOFU) fmt -check -diff -recursive terraform
	@rm -rf build/terraform/docs
	@$(PROVIDER_GO) run ./cmd/docs examples "$(CURDIR)/build/terraform/docs"
	@diff -ru terraform/provider/docs build/terraform/docs || \
		{ echo "The provider's reference is stale. Run: make terraform-docs" >&2; exit 1; }
