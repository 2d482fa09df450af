# The stack of `commons up` in containers, with Element. docs/guides/install.md explains it.
#
#   docker compose up --detach --wait
#   docker compose exec commons commons user add ada
#
# To put a model behind the CORE agents, give its name and its key. The name is remembered, and the key is not,
# so keep the key in .env beside this file:
#
#   MODEL=anthropic:NAME ANTHROPIC_API_KEY=... docker compose up --detach --wait
#
# The first start generates every secret into the volumes. Ports are published on loopback only,
# unless the proxy runs too (docs/guides/install.md):
#
#   PUBLIC_URL=https://commons.example.org docker compose --profile public up --detach --wait
name: consciousness-commons

# The `local` driver rotates a container's log, and the default one does not.
x-logging: &logging
  driver: local

x-commons: &commons
  build: .
  # Otherwise `up` would go on using the image that it built before a `git pull`.
  pull_policy: build
  init: true
  logging: *logging
  environment:
    COMMONS_HOME: /data

# For the containers that read what `configure` writes. They restart when it has a new image or other variables.
x-configured: &configured
  configure: { condition: service_completed_successfully, restart: true }

# For the containers that need the models' keys. Any other variable that the config names goes in keys.env.
x-keys: &keys
  environment:
    COMMONS_HOME: /data
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    GEMINI_API_KEY: ${GEMINI_API_KEY:-}
    GOOGLE_GENERATIVE_AI_API_KEY: ${GOOGLE_GENERATIVE_AI_API_KEY:-}
    GOOGLE_API_KEY: ${GOOGLE_API_KEY:-}
  env_file:
    - { path: keys.env, required: false }

services:
  configure:
    <<: [*keys, *commons]
    command:
      - commons
      - compose
      - configure
      # The server name can never change after the first start. By default it is the public host, or localhost.
      - --server-name=${SERVER_NAME:-}
      - --public-url=${PUBLIC_URL:-}
      - --model=${MODEL:-}
      - --model-url=${MODEL_URL:-}
      - --model-key-env=${MODEL_KEY_ENV:-}
      - --database=postgres:5432
      - --homeserver=synapse:8008
      - --api=commons:8001
      - --element=element:8080
      - --bind=0.0.0.0
      - --public-homeserver-url=http://127.0.0.1:8008
      - --public-api-url=http://127.0.0.1:8001
    volumes:
      - commons:/data
      - synapse:/data/synapse
      - database-secret:/data/database-secret
      - element:/data/element
      - proxy:/data/proxy

  postgres:
    image: postgres:17-alpine
    # An error's detail quotes the row, and Synapse's statements hold their values.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    logging: *logging
    restart: unless-stopped
    environment:
      POSTGRES_USER: commons
      POSTGRES_DB: synapse
      POSTGRES_PASSWORD_FILE: /data/database-secret/password
      # Synapse refuses any other locale.
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes:
      - postgres:/var/lib/postgresql/data
      - database-secret:/data/database-secret:ro
    healthcheck:
      # Over TCP, because the image's own set-up runs a passing server on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=commons, --dbname=synapse]
      interval: 2s
      start_period: 2m
    depends_on:
      configure: { condition: service_completed_successfully }

  synapse:
    image: matrixdotorg/synapse:v1.163.2
    logging: *logging
    restart: unless-stopped
    command: [run, --config-path, /data/synapse/homeserver.yaml]
    environment:
      # The owner of the files that `configure` writes.
      UID: '1000'
      GID: '1000'
    volumes:
      - synapse:/data/synapse
    ports:
      - 127.0.0.1:8008:8008
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8008/health')"]
      interval: 5s
      start_period: 5m
    depends_on:
      <<: *configured
      postgres: { condition: service_healthy }

  provision:
    <<: *commons
    command: [commons, compose, provision]
    volumes:
      - commons:/data
    depends_on:
      synapse: { condition: service_healthy }

  commons:
    <<: *commons
    restart: unless-stopped
    command: [commons, serve, --config, /data/run/service.yaml]
    # For the key of an embedding endpoint. The service gets none of the other keys.
    env_file:
      - { path: search.env, required: false }
    volumes:
      - commons:/data
      # So that `commons backup` finds the media in this container too.
      - synapse:/data/synapse:ro
      # So that the model for search by meaning is fetched only once.
      - tools:/home/node/.cache
    ports:
      - 127.0.0.1:8001:8001
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8001/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
      interval: 5s
      start_period: 5m
    depends_on:
      <<: *configured
      provision: { condition: service_completed_successfully }

  runner:
    <<: [*keys, *commons]
    restart: unless-stopped
    command: [commons, runner, --home, /data]
    volumes:
      - commons:/data
    # A model on the host, such as Ollama, is reached by this name.
    extra_hosts:
      - host.docker.internal:host-gateway
    depends_on:
      <<: *configured
      commons: { condition: service_healthy }

  element:
    image: vectorim/element-web:v1.12.35
    logging: *logging
    restart: unless-stopped
    volumes:
      - element:/data/element:ro
      - ./element-config/commons:/app/commons:ro
      # The image writes nginx's configuration from this template when it starts.
      - ./element-config/nginx.conf:/etc/nginx/templates/default.conf.template:ro
    ports:
      - 127.0.0.1:8000:8080
    healthcheck:
      # The image's own check asks another port, and `localhost` may mean IPv6 there.
      test: [CMD, wget, -q, --spider, 'http://127.0.0.1:8080/config.json']
      interval: 5s
      start_period: 1m
    depends_on: *configured

  proxy:
    image: caddy:2.11
    logging: *logging
    profiles: [public]
    restart: unless-stopped
    command: [caddy, run, --config, /data/proxy/Caddyfile]
    volumes:
      - proxy:/data/proxy:ro
      # Its certificates.
      - caddy:/data/caddy
    ports:
      - '80:80'
      - '443:443'
      - 443:443/udp
    depends_on: *configured

volumes:
  commons:
  synapse:
  postgres:
  database-secret:
  element:
  proxy:
  caddy:
  tools:
