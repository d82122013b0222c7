resource "evenwire_mitigation_domain" "slow" {
  name                    = "slow"
  interval_us             = 1000
  instructions_per_second = 1000000000
}
