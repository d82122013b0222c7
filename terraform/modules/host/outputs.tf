output "user_data" {
  description = "The cloud-config to start the machine with. It holds the join token."
  value       = "#cloud-config\n${yamlencode(local.cloud_config)}"
  sensitive   = true
}

output "host_id" {
  description = "The host's ID, known once it is ready."
  value       = evenwire_host_ready.this.host_id
}

output "endpoint" {
  description = "Where clients reach its HyPace."
  value       = evenwire_host_ready.this.endpoint
}

output "grade" {
  description = "What its probe found: masked or best-effort."
  value       = evenwire_host_ready.this.grade
}

output "grade_reasons" {
  description = "Why it is not masked."
  value       = evenwire_host_ready.this.grade_reasons
}
