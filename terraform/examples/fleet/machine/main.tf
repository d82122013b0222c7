# One machine and its host. Each refers to the other, which is a cycle under for_each, so the
# for_each goes on this module and not on them.

variable "name" { type = string }
variable "place" { type = object({ address = string, zone = string, rack = string }) }
variable "url" { type = string }
variable "package" { type = object({ url = string, sha256 = string }) }

module "host" {
  source = "../../../modules/host"

  name        = var.name
  url         = var.url
  package     = var.package
  advertise   = "${var.place.address}:4790"
  zone        = var.place.zone
  rack        = var.place.rack
  hypervisor  = "kvm"
  hypace_cpus = [3]
  machine_id  = terraform_data.machine.id
}

# Put your cloud's server resource in place of this one, and have it replaced when its user data
# changes. This one leaves NAME.user-data here, for a machine that you start yourself.
resource "terraform_data" "machine" {
  triggers_replace = module.host.user_data

  provisioner "local-exec" {
    command     = "umask 077 && printenv USER_DATA >\"$NAME.part\" && mv \"$NAME.part\" \"$NAME.user-data\""
    environment = { NAME = var.name, USER_DATA = module.host.user_data }
  }
}

output "grade" {
  value = module.host.grade
}
