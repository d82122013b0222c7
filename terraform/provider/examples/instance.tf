resource "evenwire_instance" "shop" {
  tenant_id  = evenwire_tenant.acme.id
  service_id = evenwire_service.shop.id
  image      = "shop"

  depends_on = [evenwire_host_ready.one]
}
