package api

// CLIAgent is the User-Agent of the CLI. The errors that it gets name its flags, and not the API's fields.
const CLIAgent = "emberbox-cli"
