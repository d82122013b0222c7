#cloud-config
# Evenwire's hosts give a guest gpace and gpace-serve.service along with this user data. On
# OpenStack the image must hold both. A shaped guest has no network, so nothing can be installed now.
write_files:
  - path: /etc/default/gpace
    content: |
      # The server in this guest: HOST:PORT, or unix:PATH.
      GPACE_UPSTREAM=127.0.0.1:80
runcmd:
  - [systemctl, enable, gpace-serve.service]
  - [systemctl, restart, --no-block, gpace-serve.service]
