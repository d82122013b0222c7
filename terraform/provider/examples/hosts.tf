data "evenwire_hosts" "all" {
  depends_on = [evenwire_host_ready.one]
}

output "grades" {
  value = { for host in data.evenwire_hosts.all.hosts : host.name => host.grade }
}
