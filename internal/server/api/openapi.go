package api

import (
	_ "embed"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v4"
)

// The end-to-end tests check real responses against this document.
//
//go:embed openapi.yaml
var openAPIDocument []byte

var loadOpenAPI = sync.OnceValue(func() (document any) {
	if err := yaml.Unmarshal(openAPIDocument, &document); err != nil {
		panic(err) // The document is embedded, so this is a build defect.
	}
	return document
})

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, "application/json", loadOpenAPI())
}
