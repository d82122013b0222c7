# One server that exists already, provisioned over SSH with the keys of your SSH agent.
# The provider reads EVENWIRE_URL and EVENWIRE_TOKEN.

terraform {
  required_providers {
    evenwire = { source = "evenwire.internal/evenwire/evenwire" }
  }
}

variable "url" {
  description = "The control plane, as the server reaches it."
  type        = string
}

variable "address" {
  description = "The server's IPv4 address."
  type        = string
}

variable "host_key" {
  description = "The content of its /etc/ssh/ssh_host_ecdsa_key.pub."
  type        = string
}

variable "package_file" {
  description = "What `make deb` built."
  type        = string
}

module "host" {
  source = "../../modules/host"

  name      = "metal-1"
  url       = var.url
  advertise = "${var.address}:4790"
  package   = { file = var.package_file, sha256 = filesha256(var.package_file) }
  ssh       = { host = var.address, host_key = var.host_key }

  hypervisor     = "kvm"
  hypace_cpus    = [2, 3]
  require_masked = true
}

output "endpoint" {
  value = module.host.endpoint
}
