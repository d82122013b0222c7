.PHONY: deb test-deploy-hypervisors lint-packaging

deb: build/deb/work/libraries ## Build the Debian packages for hosts and gateways, in build/deb
	@scripts/packages.sh build deb
	packaging/build.sh

# Only pure Python, so that one package suits each release's python3.
build/deb/work/libraries: packaging/requirements.txt requirements.lock | .venv/packages
	rm -rf $@
	mkdir -p $(@D)
	grep -v '^typer=' requirements.lock > $@.txt
	$(BIN)/pip install -q --disable-pip-version-check --no-compile --target $@ \
		--only-binary :all: --platform any --python-version 3.11 -r $< -c $@.txt
	rm -rf $@/bin

test-deploy: deb

test-deploy-hypervisors: setup deb terraform-tools guest-image ## Provision KVM and Xen hosts, and boot guests there
	@scripts/packages.sh test deploy
	$(PYTEST) tests/deploy/hypervisor_hosts.py

lint: lint-packaging

lint-packaging:
	@scripts/packages.sh lint
	shellcheck .ci/run scripts/*.sh packaging/build.sh packaging/debian/*.p* terraform/*/*.sh terraform/modules/*/provision.sh
