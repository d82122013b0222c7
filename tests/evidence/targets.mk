HLS_JS := hls.js@1.7.5

.PHONY: hls-js

hls-js:
	@scripts/packages.sh evidence
	$(CACHED) build/hls.js true \
		'npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$$OUT" $(HLS_JS)'

test-evidence: hls-js
