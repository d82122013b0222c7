resource "evenwire_service" "docs" {
  tenant_id = evenwire_tenant.acme.id
  name      = "docs"
  public    = true
  instances = 3
}

resource "evenwire_release" "docs" {
  tenant_id  = evenwire_tenant.acme.id
  service_id = evenwire_service.docs.id
  source     = "${path.module}/public"
}

output "url" {
  value = evenwire_release.docs.url
}
