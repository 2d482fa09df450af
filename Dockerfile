# The dashboard is bundled in a stage of its own, so that the image needs neither esbuild nor the page's libraries.
FROM node:24-trixie-slim AS web

WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts

COPY bin bin
COPY appservice/scripts appservice/scripts
COPY appservice/src appservice/src
COPY appservice/web appservice/web
RUN node appservice/scripts/build-web.js

FROM node:24-trixie-slim

# For backups. It is the major version of the server in docker-compose.yml.
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql-client-17 \
  && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --omit=dev && npm cache clean --force

COPY bin bin
COPY bridge-config bridge-config
COPY element-config element-config
COPY synapse synapse
COPY schema schema
COPY appservice/src appservice/src
COPY appservice/client appservice/client
COPY --from=web /app/appservice/dist/web appservice/dist/web

# A new volume takes its owner from the folder that it is mounted on.
RUN ln -s /app/bin/commons.js /usr/local/bin/commons \
  && install -d -o node -g node -m 0700 /data /data/synapse /data/database-secret /data/proxy /home/node/.cache \
  && install -d -o node -g node -m 0755 /data/element

USER node
ENV COMMONS_HOME=/data
EXPOSE 8001
CMD ["commons", "serve"]
