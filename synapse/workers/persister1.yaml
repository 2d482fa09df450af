# Stores the events of its share of the rooms.
worker_app: synapse.app.generic_worker
worker_name: persister1
worker_listeners:
  - type: http
    port: 9091
    bind_addresses: [127.0.0.1]
    resources: [{ names: [replication] }]
