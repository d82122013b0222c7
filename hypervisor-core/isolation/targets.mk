test-isolation bench-isolation: guest-image

.PHONY: lint-isolation

lint: lint-isolation
lint-isolation:
	@scripts/packages.sh lint
	shellcheck $(addprefix tests/isolation/gate/files/,enter-host server)
