HELM_TOOLS := kubernetes-helm=4.2.0 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16

.PHONY: helm-tools lint-helm

helm-tools: build/helm/installed ## Install helm, kubectl and a Kubernetes control plane in build/helm

build/helm/installed: helm/targets.mk
	@command -v micromamba >/dev/null || \
		{ echo "The chart's tests need micromamba, to install $(HELM_TOOLS)." >&2; exit 1; }
	rm -rf $(@D)
	micromamba create -q -y -p $(abspath $(@D)) --override-channels -c conda-forge $(HELM_TOOLS)
	@touch $@

test-deploy: helm-tools

lint: lint-helm

lint-helm: setup
	$(BIN)/mypy helm/evenwire/files/make_secrets.py
