resource "evenwire_instance" "shop" {
  tenant_id  = evenwire_tenant.acme.id
  service_id = evenwire_service.shop.id
  image      = evenwire_image_grant.shop.image

  depends_on = [evenwire_host_ready.one]
}
