# Synapse logs to standard error, which `commons up` or the container engine collects.
version: 1
disable_existing_loggers: false

formatters:
  plain:
    format: '%(asctime)s %(levelname)s %(name)s %(request)s %(message)s'

handlers:
  console:
    class: logging.StreamHandler
    formatter: plain

root:
  # INFO, which has a line for every request, when `log.level` is debug.
  level: WARNING
  handlers: [console]
