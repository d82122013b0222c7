resource "evenwire_tenant" "acme" {
  name   = "acme"
  quotas = { services = 5 }
}
