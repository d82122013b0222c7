locals {
  folder = "/var/lib/evenwire-provision"

  cloud_config = {
    write_files = concat(
      [for name, content in local.files : { path = "${local.folder}/${name}", permissions = "0600", content = content }],
      [
        { path = "${local.folder}/join-token", permissions = "0600", content = local.join_token },
        {
          # This runs provision.sh at every boot, until that has finished and removed its folder.
          path        = "/var/lib/cloud/scripts/per-boot/evenwire"
          permissions = "0700"
          content     = "#!/bin/sh\n[ ! -d ${local.folder} ] || exec sh ${local.folder}/provision.sh\n"
        },
      ],
    )
    power_state = {
      mode      = "reboot"
      message   = "Evenwire changed this machine's boot settings"
      condition = ["test", "-e", local.reboot_wanted]
    }
  }
}

# cloud-init reads user data once, so new settings mean a new machine, which needs a new token.
resource "terraform_data" "user_data" {
  triggers_replace = var.ssh == null ? local.fingerprint : null
}

# Orders the wait after the machine is made, and the drain before it is destroyed.
resource "terraform_data" "machine" {
  triggers_replace = var.machine_id
}
