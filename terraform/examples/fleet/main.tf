# A fleet whose machines set themselves up through cloud-init.
# The provider reads EVENWIRE_URL and EVENWIRE_TOKEN.

terraform {
  required_providers {
    evenwire = { source = "evenwire.internal/evenwire/evenwire" }
  }
}

variable "url" {
  description = "The control plane, as the machines reach it."
  type        = string
}

variable "package" {
  description = "Where the machines download what `make deb` built, and its checksum."
  type        = object({ url = string, sha256 = string })
}

variable "hosts" {
  description = "Each host by name. User data holds the address, so reserve that before the machine."
  type        = map(object({ address = string, zone = string, rack = string }))
}

module "machine" {
  source   = "./machine"
  for_each = var.hosts

  name    = each.key
  place   = each.value
  url     = var.url
  package = var.package
}

output "grades" {
  value = { for name, machine in module.machine : name => machine.grade }
}
