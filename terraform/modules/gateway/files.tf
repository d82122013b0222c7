# The files that SSH or cloud-init puts on the machine, where provision.sh installs them.

locals {
  etc = "/etc/evenwire-gateway"

  options = merge(var.options, var.listen, {
    ca-file        = var.ca_certificate == null ? "" : "${local.etc}/ca.pem"
    allow-http     = var.allow_http ? "true" : ""
    acme-directory = try(var.acme.directory, "")
    acme-email     = try(var.acme.email, "")
    cert-file      = var.certificate == null ? "" : "${local.etc}/cert.pem"
    key-file       = var.certificate == null ? "" : "${local.etc}/key.pem"
  })

  plan = {
    package_url    = var.package.url == null ? "" : var.package.url
    package_sha256 = lower(var.package.sha256)
    cpus           = join(" ", var.cpus)
    admin          = var.listen.admin
  }

  # Each ends with a line break, because the file provisioner refuses an empty file.
  files = {
    "provision.sh" = file("${path.module}/provision.sh")
    "plan"         = join("", [for key, value in local.plan : "${key}=${value}\n"])
    "ca.pem"       = "${var.ca_certificate == null ? "" : trimspace(var.ca_certificate)}\n"
    "cert.pem"     = "${var.certificate == null ? "" : trimspace(var.certificate)}\n"
    "key.pem"      = "${var.private_key == null ? "" : trimspace(var.private_key)}\n"
    "token"        = "${trimspace(var.token)}\n"
    "settings" = join("", concat(
      ["# Written by Terraform, which will overwrite changes.\n", "EVENWIRE_URL=${var.url}\n"],
      [for name, value in local.options : "EVENWIRE_GATEWAY_${upper(replace(name, "-", "_"))}=${value}\n" if value != ""],
    ))
  }
}
