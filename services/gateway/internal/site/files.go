package site

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	html  = "text/html; charset=utf-8"
	plain = "text/plain; charset=utf-8"
)

// Client is the browser's files, held in memory, so that a request touches no disk.
type Client struct {
	Version string
	boot    *file
	files   map[string]*file
}

// A file has its forms in order of preference. The last is not compressed.
type file struct {
	header http.Header
	forms  []form
}

type form struct {
	encoding string
	etag     string
	body     []byte
}

// LoadClient reads the folder that the browser's client was built into.
func LoadClient(folder string) (*Client, error) {
	names := []string{"boot.html", "worker.js", "version"}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); name == "build.txt" || filepath.Ext(name) == ".wasm" {
			names = append(names, name)
		}
	}
	c := &Client{files: map[string]*file{}}
	for i := 0; err == nil && i < len(names); i++ {
		c.files[names[i]], err = loadFile(filepath.Join(folder, names[i]))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the browser's client; name its folder with --client: %w", err)
	}
	c.boot = c.files["boot.html"]
	c.Version = strings.TrimSpace(string(c.files["version"].formFor("").body))
	return c, nil
}

func loadFile(path string) (*file, error) {
	f := &file{header: headerOf(filepath.Base(path))}
	for _, each := range []struct{ encoding, suffix string }{{"br", ".br"}, {"gzip", ".gz"}, {"", ""}} {
		body, err := os.ReadFile(path + each.suffix)
		if errors.Is(err, fs.ErrNotExist) && each.encoding != "" {
			continue
		}
		if err != nil {
			return nil, err
		}
		sum := sha256.Sum256(body)
		f.forms = append(f.forms, form{each.encoding, fmt.Sprintf(`"%x"`, sum[:12]), body})
	}
	return f, nil
}

func headerOf(name string) http.Header {
	switch {
	case name == "boot.html":
		return pageHeader()
	case name == "worker.js":
		return http.Header{
			"Content-Type":           {"text/javascript; charset=utf-8"},
			"Cache-Control":          {"max-age=86400"},
			"Service-Worker-Allowed": {"/"},
		}
	case filepath.Ext(name) == ".wasm":
		return http.Header{
			"Content-Type":  {"application/wasm"},
			"Cache-Control": {"max-age=31536000, immutable"},
		}
	}
	return http.Header{"Content-Type": {plain}, "Cache-Control": {"no-cache"}}
}

func pageHeader() http.Header {
	return http.Header{
		"Content-Type":            {html},
		"Cache-Control":           {"no-store"},
		"Referrer-Policy":         {"no-referrer"},
		"Content-Security-Policy": {"frame-ancestors 'self'"},
	}
}

func (f *file) formFor(acceptEncoding string) form {
	last := len(f.forms) - 1
	for _, each := range f.forms[:last] {
		if accepts(acceptEncoding, each.encoding) {
			return each
		}
	}
	return f.forms[last]
}

func accepts(acceptEncoding, encoding string) bool {
	for item := range strings.SplitSeq(acceptEncoding, ",") {
		name, weight, _ := strings.Cut(item, ";")
		if strings.EqualFold(strings.TrimSpace(name), encoding) {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || q > 0
		}
	}
	return false
}
