locals {
  folder = "/var/lib/evenwire-gateway-provision"

  cloud_config = {
    write_files = concat(
      [for name, content in local.files : { path = "${local.folder}/${name}", permissions = "0600", content = content }],
      [{
        # This runs provision.sh at every boot, until that has finished and removed its folder.
        path        = "/var/lib/cloud/scripts/per-boot/evenwire-gateway"
        permissions = "0700"
        content     = "#!/bin/sh\n[ ! -d ${local.folder} ] || exec sh ${local.folder}/provision.sh\n"
      }],
    )
  }
}

output "user_data" {
  description = "The cloud-config to start the machine with. It holds the token, and any private_key."
  value       = "#cloud-config\n${yamlencode(local.cloud_config)}"
  sensitive   = true
}
