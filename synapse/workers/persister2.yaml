# Stores the events of its share of the rooms.
worker_app: synapse.app.generic_worker
worker_name: persister2
worker_listeners:
  - type: http
    port: 9092
    bind_addresses: [127.0.0.1]
    resources: [{ names: [replication] }]
