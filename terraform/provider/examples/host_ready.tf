# Add the machine to depends_on.
resource "evenwire_host_ready" "one" {
  name = evenwire_host.one.id

  timeouts {
    create = "15m"
  }
}
