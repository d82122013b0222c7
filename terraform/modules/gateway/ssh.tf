# No variable is part of a command here. Values travel as the content of files.

locals {
  as_root = "$([ \"$(id -u)\" = 0 ] || echo sudo -n)"
  uploads = ".evenwire-gateway-provision"
}

resource "terraform_data" "ssh" {
  count = var.ssh == null ? 0 : 1

  triggers_replace = [sha256(jsonencode(local.files)), var.ssh.host, var.machine_id]

  connection {
    host                = var.ssh.host
    port                = var.ssh.port
    user                = var.ssh.user
    host_key            = var.ssh.host_key
    private_key         = var.ssh_private_key
    bastion_host        = var.ssh.bastion_host
    bastion_port        = var.ssh.bastion_port
    bastion_user        = var.ssh.bastion_user
    bastion_host_key    = var.ssh.bastion_host_key
    bastion_private_key = var.ssh_private_key
    timeout             = "${var.timeout_minutes}m"
    # Each step's script goes in the user's home, because /tmp may be mounted noexec.
    script_path = "./.evenwire-gateway-step.sh"
  }

  provisioner "remote-exec" {
    inline = ["set -e", "${local.as_root} rm -rf ${local.uploads}", "mkdir -m 700 ${local.uploads}"]
  }

  provisioner "file" {
    content     = local.files["provision.sh"]
    destination = "${local.uploads}/provision.sh"
  }

  provisioner "file" {
    content     = local.files["plan"]
    destination = "${local.uploads}/plan"
  }

  provisioner "file" {
    content     = local.files["settings"]
    destination = "${local.uploads}/settings"
  }

  provisioner "file" {
    content     = local.files["token"]
    destination = "${local.uploads}/token"
  }

  provisioner "file" {
    content     = local.files["ca.pem"]
    destination = "${local.uploads}/ca.pem"
  }

  provisioner "file" {
    content     = local.files["cert.pem"]
    destination = "${local.uploads}/cert.pem"
  }

  provisioner "file" {
    content     = local.files["key.pem"]
    destination = "${local.uploads}/key.pem"
  }

  provisioner "file" {
    content     = var.package.file == null ? "\n" : filebase64(var.package.file)
    destination = "${local.uploads}/package.base64"
  }

  # A failure must not leave the token in the user's home.
  provisioner "remote-exec" {
    inline = [
      "${local.as_root} sh ${local.uploads}/provision.sh && exit",
      "${local.as_root} rm -rf ${local.uploads}",
      "exit 1",
    ]
  }
}
