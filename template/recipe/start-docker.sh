#!/bin/sh
# Runs Docker's daemon in the foreground, with the options in $@.
# The daemon could start containerd itself, but on a busy host it gives up waiting for that.
socket=/run/containerd/containerd.sock
rm -f /run/docker.pid "$socket"
containerd --log-level warn &
until [ -S "$socket" ]; do
	kill -0 $! || exit 1
	sleep 0.2
done
exec dockerd --containerd "$socket" "$@"
