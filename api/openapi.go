// Package api gives Go programs the REST contract. It is a module of its own, here, because a
// program can embed only the files of its own module, and a copy could go stale.
package api

import _ "embed"

// OpenAPI is the document that `make generate` writes from the server's models.
//
//go:embed openapi.json
var OpenAPI []byte
