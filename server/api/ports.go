package api

import "emberbox/core"

// ForwardProtocol is the WebSocket subprotocol of GET /forward.
const ForwardProtocol = "emberbox.forward.v1"

// Port is a published port.
type Port struct {
	Port         int         `json:"port"`
	Access       core.Access `json:"access"`
	TokenVersion int         `json:"token_version"`
	Wake         bool        `json:"wake"`
	URL          string      `json:"url"`
}

// Ports are the published ports of one sandbox, with the access that a new port gets.
type Ports struct {
	PreviewAccess core.Access `json:"preview_access"`
	Ports         []Port      `json:"ports"`
	// SecretAddress is set if all the sandbox's ports are open at a secret address.
	SecretAddress core.Access `json:"secret_address,omitempty"`
}

// TokenRequest asks for a preview token, which lasts for ever unless it says otherwise.
type TokenRequest struct {
	ExpiresIn *int `json:"expires_in_seconds,omitempty"`
}

// PreviewToken opens a private port. Its URL is a link that has the token.
type PreviewToken struct {
	Port
	Token         string      `json:"token"`
	Header        string      `json:"header"`
	QueryParam    string      `json:"query_param"`
	PreviewAccess core.Access `json:"preview_access"`
	ExpiresAt     Time        `json:"expires_at,omitzero"`
}
