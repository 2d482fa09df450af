# Every process reads this after homeserver.yaml. docs/guides/operations.md explains the set-up.

redis:
  enabled: true
  host: 127.0.0.1
  port: 6379

# The processes that others call. These listeners have no authentication, so keep them private.
instance_map:
  main: { host: 127.0.0.1, port: 9090 }
  persister1: { host: 127.0.0.1, port: 9091 }
  persister2: { host: 127.0.0.1, port: 9092 }

# Each room belongs to one of these. Stop every process before you change the list.
stream_writers:
  events: [persister1, persister2]

notify_appservices_from_worker: appservices
