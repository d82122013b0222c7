HELM_TOOLS := kubernetes-helm=4.2.0 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16

.PHONY: helm-tools lint-helm

helm-tools: ## Install helm, kubectl and a Kubernetes control plane in build/helm
	scripts/conda.sh build/helm $(HELM_TOOLS)

test-deploy: helm-tools

lint: lint-helm

lint-helm: setup
	$(BIN)/mypy --cache-dir build/mypy-helm helm/evenwire/files/make_secrets.py
