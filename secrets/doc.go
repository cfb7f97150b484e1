// Package secrets lets a sandbox use keys that it never holds.
//
// A guest gets a stand-in, shaped like the key. The stand-in only selects: the authority is the
// Broker that a request reaches, which has one sandbox's bindings at one moment. The Broker
// puts the key in the secret's own header, or signs with it, and takes it out of the response
// again. Its caller must send what it has prepared only over TLS, verified for the request's host.
// The one exception is a model endpoint that is plain HTTP; see [Broker.InClear].
//
// Bodies and URLs are never searched or changed on the way out. On the way back the key is found
// as it is, escaped, and in base64; an upstream that encodes it in another way gives it away.
// And whatever a key may do, a sandbox that is bound to it may do too, within its egress rules.
package secrets
