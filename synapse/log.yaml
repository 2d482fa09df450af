# Synapse logs to standard error, which `commons up` or the container engine collects.
version: 1
disable_existing_loggers: false

formatters:
  json:
    # The only one of Synapse's JSON formatters that keeps tracebacks.
    class: synapse.logging.GcpJsonFormatter

handlers:
  console:
    class: logging.StreamHandler
    formatter: json

loggers:
  # At INFO it has what people search for.
  synapse.handlers.search:
    level: WARNING

root:
  # INFO, which has a line for every request, when `log.level` is debug.
  level: WARNING
  handlers: [console]
