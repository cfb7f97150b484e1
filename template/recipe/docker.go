package recipe

import (
	_ "embed"

	"emberbox/core"
)

// DockerTemplate has Docker's daemon running. Dockerfiles are built on its disk too.
const DockerTemplate = core.SystemPrefix + "docker"

// DockerPackages are what it has from Debian.
const DockerPackages = "docker.io docker-cli docker-buildx docker-compose iptables"

//go:embed start-docker.sh
var startDockerScript string

func withDocker() core.Template {
	// One source that fails must not stop the others from serving.
	const install = "apt-get update; apt-get install -y --no-install-recommends " + DockerPackages +
		" && apt-get clean && rm -rf /var/lib/apt/lists/* && usermod --append --groups docker user"
	addScript := "cat >/usr/local/sbin/start-docker <<'END'\n" + startDockerScript + "END\nchmod 755 /usr/local/sbin/start-docker"
	spec := core.BuildSpec{
		FromTemplate: core.BaseTemplate,
		Steps:        []core.Step{{Run: install}, {Run: addScript}},
		StartCmd:     "start-docker",
		ReadyCmd:     "curl --silent --fail --unix-socket /run/docker.sock --output /dev/null http://docker/_ping",
	}
	return system("docker", core.Size{VCPU: 2, MemoryMiB: 2048, DiskMiB: 16384}, spec)
}
