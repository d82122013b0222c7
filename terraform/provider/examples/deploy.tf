resource "evenwire_service" "blog" {
  tenant_id       = evenwire_tenant.acme.id
  name            = "blog"
  discard_deploys = true
}

# evenwire scan ./site > site.csv
resource "evenwire_deploy" "blog" {
  tenant_id    = evenwire_tenant.acme.id
  service_id   = evenwire_service.blog.id
  source       = "${path.module}/site.csv"
  max_overhead = 2

  # Apply new content with false, publish it, and then apply with true.
  finish = false
}
