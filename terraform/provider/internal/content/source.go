// Package content hashes a folder or a file, and uploads what the API lacks of it.
package content

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// A Source is a folder or one file, as it was when it was read.
type Source struct {
	// SHA256 is that of the file, or of the folder's manifest.
	SHA256   string
	IsFolder bool
	// Notes say what was left out of a folder.
	Notes []string

	files    []file
	manifest []byte
}

// A file is a line of a manifest.
type file struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`

	location string
}

// Read hashes a folder or a file.
func Read(path string) (Source, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return ReadFile(path)
	}
	files, notes, err := walk(path)
	if err != nil {
		return Source{}, fmt.Errorf("cannot read source: %w", err)
	}
	if len(files) == 0 {
		return Source{}, fmt.Errorf("source %s has no file to publish. %s", path, strings.Join(notes, " "))
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.Path, b.Path) })
	var manifest bytes.Buffer
	lines := json.NewEncoder(&manifest)
	lines.SetEscapeHTML(false)
	for _, f := range files {
		if err := lines.Encode(f); err != nil {
			return Source{}, err
		}
	}
	sum := sha256.Sum256(manifest.Bytes())
	return Source{hex.EncodeToString(sum[:]), true, notes, files, manifest.Bytes()}, nil
}

// ReadFile hashes a file.
func ReadFile(path string) (Source, error) {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		err = fmt.Errorf("%s is empty, or is not a file", path)
	}
	var only file
	if err == nil {
		only, _, err = hashFile(path, 0)
	}
	if err != nil {
		return Source{}, fmt.Errorf("cannot read source: %w", err)
	}
	return Source{SHA256: only.SHA256, files: []file{only}}, nil
}

// hashFile also returns up to headSize bytes from the file's start.
func hashFile(location string, headSize int64) (file, []byte, error) {
	opened, err := os.Open(location)
	if err != nil {
		return file{}, nil, err
	}
	defer opened.Close()
	head, err := io.ReadAll(io.LimitReader(opened, headSize))
	if err != nil {
		return file{}, nil, err
	}
	hash := sha256.New()
	size, err := io.Copy(hash, io.MultiReader(bytes.NewReader(head), opened))
	return file{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size, location: location}, head, err
}
