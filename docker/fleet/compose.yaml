# Three nodes on one host, to try a fleet. ../../docs/operations/fleet.md has the two files that go beside this one.
name: emberbox-fleet

x-store-keys: &store-keys
  AWS_ACCESS_KEY_ID: emberbox
  AWS_SECRET_ACCESS_KEY: ${STORE_SECRET:?put it in .env}

x-node: &node
  image: emberbox
  pull_policy: never
  privileged: true
  restart: unless-stopped
  # A stop writes out every sandbox's memory, and the next start resumes them.
  stop_grace_period: 15m
  depends_on:
    database: { condition: service_healthy }
    store: { condition: service_healthy }
  secrets: [master-key]
  environment:
    <<: *store-keys
    EMBERBOX_DATABASE: postgres://emberbox@database/emberbox?sslmode=disable
    PGPASSWORD: ${DATABASE_PASSWORD:?put it in .env}
    EMBERBOX_OBJECT_STORE: s3://emberbox?endpoint=http://store:8333
    EMBERBOX_MASTER_KEY_FILE: /run/secrets/master-key
    EMBERBOX_PUBLIC_PORT: "8443"

services:
  # Any node answers for all, so one has the ports.
  node-1:
    <<: *node
    hostname: node-1
    command: [serve, --link-address, "node-1:8444"]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8443:8443"]
    volumes: ["node-1:/var/lib/emberbox"]
  node-2:
    <<: *node
    hostname: node-2
    # They start in turn, or each would count on the same free loop device.
    depends_on: { node-1: { condition: service_healthy } }
    command: [serve, --link-address, "node-2:8444"]
    volumes: ["node-2:/var/lib/emberbox"]
  node-3:
    <<: *node
    hostname: node-3
    depends_on: { node-2: { condition: service_healthy } }
    command: [serve, --link-address, "node-3:8444"]
    volumes: ["node-3:/var/lib/emberbox"]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: emberbox
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?put it in .env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=emberbox]
      interval: 2s
      start_period: 1m
    volumes: ["database:/var/lib/postgresql/data"]

  store:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Its master, filer and volumes take no key, so they stay on its own loopback.
    command: [server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0, -volume.max=0, -master.volumeSizeLimitMB=1024, -master.telemetry=false]
    environment: *store-keys
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      start_period: 2m
    volumes: ["store:/data"]

secrets:
  master-key:
    file: master.key

volumes:
  node-1:
  node-2:
  node-3:
  database:
  store:
