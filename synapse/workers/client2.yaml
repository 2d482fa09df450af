# Builds, checks and reads the events of its share of the rooms, and answers its share of the syncs.
worker_app: synapse.app.generic_worker
worker_name: client2
worker_listeners:
  - type: http
    port: 8082
    bind_addresses: [127.0.0.1]
    x_forwarded: true
    resources: [{ names: [client] }]
