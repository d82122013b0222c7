resource "evenwire_image" "wiki" {
  tenant_id = evenwire_tenant.acme.id
  name      = "wiki-1"
  source    = "${path.module}/debian.raw"
  format    = "raw"
  disk_mb   = 8192
  user_data = file("${path.module}/wiki.yaml")
}
