resource "evenwire_prices" "list" {
  currency         = "EUR"
  issuer           = "Example Cloud"
  wire_gb_out      = "0.09"
  instance_hour    = "0.002"
  cpu_hour         = "0.02"
  storage_gb_month = "0.023"
}
