package webhook

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"

	"emberbox/secrets/vault"
)

const secretBytes = 32

// endpoint is the part of a webhook that the vault holds, as JSON under these names.
type endpoint struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// newEndpoint makes a signing secret, in the form that the specification's libraries take.
func newEndpoint(address string) endpoint {
	key := make([]byte, secretBytes)
	rand.Read(key)
	return endpoint{URL: address, Secret: "whsec_" + base64.StdEncoding.EncodeToString(key)}
}

func sealedName(webhookID string) string { return "webhook/" + webhookID }

func (e endpoint) seal(v *vault.Vault, webhookID string) string {
	plain, _ := json.Marshal(e) // It has only strings.
	return v.Seal(sealedName(webhookID), plain)
}

// openEndpoint is core.NotFound for a webhook that has been deleted.
func openEndpoint(ctx context.Context, v *vault.Vault, webhookID string) (e endpoint, err error) {
	plain, _, err := v.Get(ctx, sealedName(webhookID))
	if err != nil {
		return e, err
	}
	err = json.Unmarshal(plain, &e)
	return e, err
}
