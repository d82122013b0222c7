HELM_TOOLS := kubernetes-helm=4.2.0 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
GATEWAY_API := sigs.k8s.io/gateway-api@v1.4.1

.PHONY: helm-tools lint-helm

helm-tools: ## Install helm, kubectl and a Kubernetes control plane in build/helm, and link the Gateway API's CRDs
	scripts/conda.sh build/helm $(HELM_TOOLS)
	go mod download $(GATEWAY_API)
	ln -sfn "$$(go env GOMODCACHE)/$(GATEWAY_API)/config/crd/standard" build/gateway-api

test-deploy: helm-tools

lint: lint-helm

lint-helm: setup
	$(BIN)/mypy --cache-dir build/mypy-helm helm/evenwire/files/make_secrets.py
