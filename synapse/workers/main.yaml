# The main process reads this last. It replaces the listeners of homeserver.yaml, whose port the router takes.
listeners:
  - type: http
    port: 8080
    bind_addresses: [127.0.0.1]
    x_forwarded: true
    resources: [{ names: [client, federation] }]
  - type: http
    port: 9090
    bind_addresses: [127.0.0.1]
    resources: [{ names: [replication] }]
