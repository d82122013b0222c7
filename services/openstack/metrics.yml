# For CloudKitty's [collect] metrics_conf: each service's wire bytes, each way, and its time under
# each timing defence. Delete those that you do not sell: each costs a request a project and period.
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
  gated_ms:
    alt_name: evenwire.gated
    unit: second
    factor: 1/1000
    groupby: [service_id]
    metadata: [service_name]
  replica_ms:
    alt_name: evenwire.replica
    unit: second
    factor: 1/1000
    groupby: [service_id]
    metadata: [service_name]
  blurred_ms:
    alt_name: evenwire.blurred
    unit: second
    factor: 1/1000
    groupby: [service_id]
    metadata: [service_name]
  min_run_ms:
    alt_name: evenwire.min_run
    unit: second
    factor: 1/1000
    groupby: [service_id]
    metadata: [service_name]
