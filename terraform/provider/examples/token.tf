resource "evenwire_token" "pipeline" {
  tenant_id = evenwire_tenant.acme.id
  name      = "pipeline"
  role      = "deploy"
}
