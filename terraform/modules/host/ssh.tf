# No variable is part of a command here. Values travel as the content of files.

locals {
  as_root   = "$([ \"$(id -u)\" = 0 ] || echo sudo -n)"
  uploads   = ".evenwire-provision"
  provision = "${local.as_root} sh ${local.uploads}/provision.sh"
}

resource "terraform_data" "ssh" {
  count = var.ssh == null ? 0 : 1

  triggers_replace = [local.fingerprint, evenwire_host.this.join_token_id, var.machine_id]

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
    script_path = "./.evenwire-step.sh"
  }

  provisioner "remote-exec" {
    inline = ["set -e", "${local.as_root} rm -rf ${local.uploads}", "mkdir -m 700 ${local.uploads}"]
  }

  provisioner "file" {
    content     = local.files["provision.sh"]
    destination = "${local.uploads}/provision.sh"
  }

  provisioner "file" {
    content     = local.files["settings"]
    destination = "${local.uploads}/settings"
  }

  provisioner "file" {
    content     = local.files["host.toml"]
    destination = "${local.uploads}/host.toml"
  }

  provisioner "file" {
    content     = local.files["ca.pem"]
    destination = "${local.uploads}/ca.pem"
  }

  provisioner "file" {
    content     = local.join_token
    destination = "${local.uploads}/join-token"
  }

  provisioner "file" {
    content     = var.package.file == null ? "\n" : filebase64(var.package.file)
    destination = "${local.uploads}/package.base64"
  }

  provisioner "remote-exec" {
    inline = [local.provision]
  }

  # SSH is stopped before the reboot, so that the next step cannot connect until the machine is back.
  provisioner "remote-exec" {
    on_failure = continue
    inline = [
      "[ -e ${local.reboot_wanted} ] || exit 0",
      "${local.as_root} systemctl stop ssh.socket ssh.service",
      "${local.as_root} systemctl --no-block reboot || ${local.as_root} systemctl start ssh.service",
    ]
  }

  provisioner "remote-exec" {
    inline = [
      "if [ -e ${local.reboot_wanted} ]; then echo 'The machine did not reboot.'; exit 1; fi",
      "[ ! -d ${local.uploads} ] || ${local.provision}",
    ]
  }
}
