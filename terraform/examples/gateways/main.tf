# Gateways on servers that exist already, provisioned over SSH with the keys of your SSH agent.
# The provider reads EVENWIRE_URL and EVENWIRE_TOKEN.

terraform {
  required_providers {
    evenwire = { source = "evenwire.internal/evenwire/evenwire" }
  }
}

variable "url" {
  description = "The control plane, as the servers reach it."
  type        = string
}

variable "host_keys" {
  description = "For each server's address, the content of its /etc/ssh/ssh_host_ecdsa_key.pub."
  type        = map(string)
}

variable "package_file" {
  description = "The gateway's package from `make deb`."
  type        = string
}

variable "acme_directory" {
  description = "The URL of your ACME server's directory."
  type        = string
}

resource "evenwire_token" "gateways" {
  name = "gateways"
  role = "gateway"
}

module "gateway" {
  source   = "../../modules/gateway"
  for_each = var.host_keys

  url     = var.url
  token   = evenwire_token.gateways.token
  acme    = { directory = var.acme_directory }
  package = { file = var.package_file, sha256 = filesha256(var.package_file) }
  ssh     = { host = each.key, host_key = each.value }
}
