# Give the machine join_token, and run its agent with --name host-1.
resource "evenwire_host" "one" {
  name = "host-1"
}
