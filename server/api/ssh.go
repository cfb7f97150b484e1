package api

// SSHSuffix follows a sandbox's name or id, to make the host name by which ssh knows it after emberbox ssh-config.
const SSHSuffix = ".emberbox"
