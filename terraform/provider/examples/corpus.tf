# evenwire scan ./site > site.csv
resource "evenwire_corpus" "site" {
  tenant_id = evenwire_tenant.acme.id
  source    = "${path.module}/site.csv"
}
