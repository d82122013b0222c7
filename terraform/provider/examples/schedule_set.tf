resource "evenwire_schedule_set" "site" {
  tenant_id     = evenwire_tenant.acme.id
  clustering_id = evenwire_clustering.site.id
}
