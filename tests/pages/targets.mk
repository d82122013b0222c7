SITE_FIXTURES := tests/pages/fixtures
SITE_PACKAGES := gimp-help-common gimp-help-en \
	python3.11-doc libjs-jquery libjs-sphinxdoc libjs-underscore \
	dokuwiki libjs-jquery-cookie libjs-jquery-ui libphp-simplepie php-geshi php-phpseclib \
	php-random-compat php8.2-common php8.2-fpm php8.2-opcache php8.2-xml

.PHONY: sites

sites: ## Fetch the real sites that test-pages and bench-pages serve, into build/sites
	@scripts/packages.sh test sites
	@apt-cache show dokuwiki >/dev/null 2>&1 || $$([ "$$(id -u)" = 0 ] || echo sudo) apt-get -qq update
	$(CACHED) build/sites/debian 'cat $(SITE_FIXTURES)/unpack.sh' \
		'$(SITE_FIXTURES)/unpack.sh $(SITE_PACKAGES)'
	$(CACHED) build/sites/mkdocs \
		'cat $(addprefix $(SITE_FIXTURES)/,mkdocs.lock mkdocs_site.py prose.py); $(PYTHON) -V' \
		'$(PYTHON) -m venv "$$OUT/venv" && "$$OUT/venv/bin/pip" install -q --no-compile --no-deps \
			--disable-pip-version-check -r $(SITE_FIXTURES)/mkdocs.lock && \
		"$$OUT/venv/bin/python" -B -m tests.pages.fixtures.mkdocs_site "$$OUT" && rm -r "$$OUT/venv"'

test-pages test-publish bench-pages bench-path: sites
test-pages: hls-js
