# shellcheck shell=sh
# Builds with the options in $@ into the OCI layout /build/image, and puts the image's digest in /build/result.json.
set -e
DOCKER_CONFIG=/build/client EXPERIMENTAL_BUILDKIT_SOURCE_POLICY=/build/policy.json BUILDX_GIT_INFO=false \
	/usr/libexec/docker/cli-plugins/docker-buildx build --progress plain --provenance=false \
	--output type=oci,dest=/build/image,tar=false,compression=uncompressed --metadata-file /build/result.json "$@"
