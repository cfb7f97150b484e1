// Package spec has the messages of envd's two Connect services. "make protos" writes its Go from the .proto files.
package spec
