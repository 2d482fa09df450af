# Pushes to the Commons, and to every other application service. There can be only one.
worker_app: synapse.app.generic_worker
worker_name: appservices
worker_listeners:
  - type: http
    port: 8083
    bind_addresses: [127.0.0.1]
    x_forwarded: true
    resources: [{ names: [client] }]
