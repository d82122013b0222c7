#cloud-config
# For an image that holds /usr/local/bin/gpace and gpace-serve.service. A shaped guest has no
# network, so nothing can be installed now, and this must come on a config drive or in the image.
write_files:
  - path: /etc/default/gpace
    content: |
      # The server in this guest: HOST:PORT, or unix:PATH.
      GPACE_UPSTREAM=127.0.0.1:80
runcmd:
  - [systemctl, enable, gpace-serve.service]
  - [systemctl, restart, --no-block, gpace-serve.service]
