resource "evenwire_image_grant" "shop" {
  image     = "shop"
  tenant_id = evenwire_tenant.acme.id
}
