# From the checkout's root: docker build -f docker/Dockerfile -t emberbox .
FROM golang:1.26-trixie AS build
RUN apt-get update && apt-get install -y --no-install-recommends nodejs npm
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION"

FROM debian:13-slim
# QEMU is for hosts without KVM. The first start fetches Firecracker, a kernel and a template into the volume.
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates curl e2fsprogs kmod mmdebstrap mount qemu-system-x86 xfsprogs \
	&& rm -rf /var/lib/apt/lists/*
COPY --from=build /src/bin/ /usr/local/bin/
COPY docker/entrypoint /usr/local/bin/emberbox-entrypoint
# VMs end with their container, so a stop must pause them. The CLI's key is kept with the data.
ENV EMBERBOX_DRAIN_ON_STOP=true \
	EMBERBOX_LISTEN=:8080 \
	EMBERBOX_LISTEN_TLS=:8443 \
	XDG_CONFIG_HOME=/var/lib/emberbox/config
VOLUME /var/lib/emberbox
EXPOSE 8080 8443
HEALTHCHECK --start-period=30m CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/ready"]
ENTRYPOINT ["emberbox-entrypoint"]
CMD ["serve"]
