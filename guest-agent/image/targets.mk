GUEST_KERNEL := build/guest-kernel
GUEST_SCRIPTS := $(wildcard guest-agent/image/*.sh guest-agent/image/root/etc/evenwire/*)

.PHONY: guest-image test-guests-kvm test-guests-xen lint-guests

$(GUEST_KERNEL)/vmlinux: guest-agent/image/kernel.sh
	@scripts/packages.sh guest-image
	guest-agent/image/kernel.sh $(GUEST_KERNEL)

guest-image: static $(GUEST_KERNEL)/vmlinux ## Build build/guest-image, adding the folder FILES
	@scripts/packages.sh guest-image
	guest-agent/image/build.sh --gpace build/static/bin/gpace --kernel $(GUEST_KERNEL)/vmlinux \
		--modules $(GUEST_KERNEL)/lib/modules/* $(if $(FILES),--files '$(FILES)') build/$@

build/guest-tools:
	@scripts/packages.sh guests
	guest-agent/image/unpack-debian.sh $@ \
		cloud-init xen-hypervisor-4.17-amd64 xen-utils-4.17 xen-utils-common

test-guests: guest-image build/guest-tools

test-guests-kvm: ## Run all of the guests' tests on KVM, inside an emulated host
test-guests-xen: ## The same on Xen
test-guests-kvm test-guests-xen: test-guests-%: setup guest-image build/guest-tools
	@scripts/packages.sh test guests
	$(PYTEST) tests/guests/$*_inside_qemu.py

lint: lint-guests
lint-guests:
	@scripts/packages.sh lint
	shellcheck $(GUEST_SCRIPTS) $(wildcard tests/guests/scripts/*)
