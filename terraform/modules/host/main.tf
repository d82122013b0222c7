# The host's life in the control plane. Between these two resources, cloud-init (cloud_init.tf)
# or SSH (ssh.tf) takes the files of files.tf to the machine, and runs provision.sh there.

resource "evenwire_host" "this" {
  name                    = var.name
  join_token_expires_in_s = var.join_token_expires_in_s
  force_drain             = var.force_drain
  discard_disks           = var.discard_disks

  # Over SSH a change is made in place, so the plan must first see which guests it would end.
  agent_settings = var.ssh == null ? null : local.fingerprint
  boot_settings  = var.ssh == null ? null : sha256(jsonencode([local.settings.linux_arguments, local.settings.xen_arguments]))
  restart_guests = var.restart_guests

  lifecycle {
    replace_triggered_by = [terraform_data.user_data]
  }
}

resource "evenwire_host_ready" "this" {
  name                 = evenwire_host.this.id
  require_masked       = var.require_masked
  require_capabilities = concat(local.hypervisor.capabilities, local.defence_capabilities)
  cordoned             = var.cordoned
  force_drain          = var.force_drain
  discard_disks        = var.discard_disks

  timeouts {
    create = "${var.timeout_minutes}m"
  }

  depends_on = [terraform_data.ssh]

  lifecycle {
    replace_triggered_by = [terraform_data.machine]
  }
}
