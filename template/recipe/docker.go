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
	const install = `# Install Docker from Debian
		set -e
		apt-get update -o Acquire::Languages=none || echo "Going on with the sources that answered"
		apt-get install -y --no-install-recommends ` + DockerPackages + `
		apt-get clean
		rm -rf /var/lib/apt/lists/*
		usermod --append --groups docker user`
	const program = "/usr/local/sbin/start-docker"
	addScript := "cat >" + program + " <<'END'\n" + startDockerScript + "END\nchmod 755 " + program
	spec := core.BuildSpec{
		FromTemplate: core.BaseTemplate,
		Steps:        []core.Step{{Run: install}, {Run: addScript}},
		StartCmd:     "start-docker",
		ReadyCmd:     "curl --silent --fail --unix-socket /run/docker.sock --output /dev/null http://docker/_ping",
	}
	return system("docker", core.Size{VCPU: 2, MemoryMiB: 2048, DiskMiB: 16384}, spec)
}
