package models

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Bedrock returns Amazon Bedrock's runtime in one region: Anthropic's API, Converse and OpenAI's Responses.
// It checks each request's signature by AWS's specification, and shares no code with any signer.
func Bedrock(region, keyID, secretKey string) *Model {
	m := &Model{
		hasKey:  func(r *http.Request) bool { return isSigned(r, region, keyID, secretKey) },
		refusal: object{"message": "The request signature we calculated does not match the signature you provided."},
	}
	m.routes.HandleFunc("POST /model/{model}/invoke", func(w http.ResponseWriter, r *http.Request) {
		if answer, ok := answerMessages(w, r); ok {
			reply(w, http.StatusOK, answer.message)
		}
	})
	m.routes.HandleFunc("POST /model/{model}/invoke-with-response-stream", func(w http.ResponseWriter, r *http.Request) {
		answer, _ := answerMessages(w, r)
		for _, event := range answer.events {
			writeFrame(w, "chunk", object{"bytes": []byte(encode(event))})
		}
	})
	m.routes.HandleFunc("POST /model/{model}/converse-stream", converse)
	m.routes.HandleFunc("POST /openai/v1/responses", responses)
	return m
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)$`)

func isSigned(r *http.Request, region, keyID, secretKey string) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	stamp := r.Header.Get("X-Amz-Date")
	at, err := time.Parse("20060102T150405Z", stamp)
	if parts == nil || err != nil || time.Since(at).Abs() > 5*time.Minute {
		return false
	}
	signedHeaders := strings.Split(parts[2], ";")
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") && !slices.Contains(signedHeaders, strings.ToLower(name)) {
			return false
		}
	}
	scope := []string{stamp[:8], region, "bedrock", "aws4_request"}
	key := []byte("AWS4" + secretKey)
	for _, part := range scope {
		key = mac(key, part)
	}
	toSign := []string{"AWS4-HMAC-SHA256", stamp, strings.Join(scope, "/"), digest([]byte(canonical(r, signedHeaders)))}
	return parts[1] == keyID+"/"+strings.Join(scope, "/") && slices.Contains(signedHeaders, "host") &&
		parts[3] == hex.EncodeToString(mac(key, strings.Join(toSign, "\n")))
}

// canonical returns a request in the form that is signed. It leaves the body to be read again.
func canonical(r *http.Request, signedHeaders []string) string {
	body, _ := io.ReadAll(r.Body) // a body that broke off has the wrong digest
	r.Body = io.NopCloser(bytes.NewReader(body))
	// Every service but S3 escapes the path once more than it was sent.
	path := strings.ReplaceAll(url.QueryEscape(r.URL.EscapedPath()), "%2F", "/")
	lines := []string{r.Method, path, strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for _, name := range signedHeaders {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+value)
	}
	return strings.Join(append(lines, "", strings.Join(signedHeaders, ";"), digest(body)), "\n")
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func mac(key []byte, text string) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(text))
	return hash.Sum(nil)
}

// writeFrame sends one message of AWS's event stream: two lengths, a checksum, headers, the payload and another checksum.
func writeFrame(w http.ResponseWriter, event string, payload object) {
	const stringType, framing = 7, 16
	var headers []byte
	for name, value := range map[string]string{":message-type": "event", ":event-type": event} {
		headers = append(append(headers, byte(len(name))), name...)
		headers = append(binary.BigEndian.AppendUint16(append(headers, stringType), uint16(len(value))), value...)
	}
	body := encode(payload)
	frame := binary.BigEndian.AppendUint32(nil, uint32(framing+len(headers)+len(body)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = slices.Concat(frame, headers, []byte(body))
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	_, _ = w.Write(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))) // a client that has gone needs no more
	_ = http.NewResponseController(w).Flush()
}

func converse(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ToolConfig struct{ Tools []json.RawMessage }
		Messages   []struct {
			Role    string
			Content []struct {
				Text       string
				ToolResult *struct{ Content content }
			}
		}
	}
	if !decode(w, r, &request) {
		return
	}
	var heard conversation
	for _, message := range request.Messages {
		for _, b := range message.Content {
			if b.ToolResult != nil {
				heard.result = new(b.ToolResult.Content.String())
			} else if b.Text != "" && message.Role == "user" {
				heard.hear(b.Text)
			}
		}
	}
	command, text := heard.answer(len(request.ToolConfig.Tools) > 0)
	delta, reason := object{"text": text}, "end_turn"
	writeFrame(w, "messageStart", object{"role": "assistant"})
	if command != "" {
		call := object{"toolUse": object{"toolUseId": newID("tooluse"), "name": "bash"}}
		writeFrame(w, "contentBlockStart", object{"contentBlockIndex": 0, "start": call})
		delta = object{"toolUse": object{"input": encode(object{"command": command, "description": "Run the command"})}}
		reason = "tool_use"
	}
	writeFrame(w, "contentBlockDelta", object{"contentBlockIndex": 0, "delta": delta})
	writeFrame(w, "contentBlockStop", object{"contentBlockIndex": 0})
	writeFrame(w, "messageStop", object{"stopReason": reason})
	usage := object{"inputTokens": InputTokens, "outputTokens": OutputTokens, "totalTokens": InputTokens + OutputTokens}
	writeFrame(w, "metadata", object{"usage": usage})
}
