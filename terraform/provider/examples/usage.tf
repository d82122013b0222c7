data "evenwire_usage" "shop" {
  service_id = evenwire_service.shop.id
  period     = "month"
}

output "wire_bytes_out" {
  value = { for row in data.evenwire_usage.shop.rows : row.period_start => row.wire_bytes_out... }
}
