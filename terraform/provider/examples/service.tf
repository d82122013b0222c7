resource "evenwire_service" "shop" {
  tenant_id       = evenwire_tenant.acme.id
  name            = "shop"
  schedule_set_id = evenwire_schedule_set.site.id
  origins         = ["https://shop.example.com"]
}
