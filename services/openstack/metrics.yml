# For CloudKitty's [collect] metrics_conf: the wire bytes of each service, each way.
metrics:
  wire_bytes_out:
    alt_name: evenwire.out
    unit: MiB
    factor: 1/1048576
    groupby: [service_id]
    metadata: [service_name]
  wire_bytes_in:
    alt_name: evenwire.in
    unit: MiB
    factor: 1/1048576
    groupby: [service_id]
    metadata: [service_name]
