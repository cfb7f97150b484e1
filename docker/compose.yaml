# Settings go in .env, beside this file, as in ../packaging/emberbox.env.
name: emberbox

services:
  emberbox:
    image: emberbox
    build:
      context: ..
      dockerfile: docker/Dockerfile
    # It opens /dev/kvm, mounts its store, and makes namespaces and cgroups. That is root on the host.
    privileged: true
    restart: unless-stopped
    # A stop writes out every sandbox's memory, and the next start resumes them.
    stop_grace_period: 15m
    env_file:
      - path: .env
        required: false
    environment:
      EMBERBOX_LISTEN_TLS: ":8443"
      EMBERBOX_PUBLIC_PORT: ${HTTPS_PORT:-8443}
    ports:
      - "127.0.0.1:8080:8080"
      - "${HTTPS_ADDRESS:-127.0.0.1}:${HTTPS_PORT:-8443}:8443"
    volumes:
      - data:/var/lib/emberbox

volumes:
  data:
