package content

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// These rules are those of evenwire_clustering/core/publishable.py, and a test compares the two.
const (
	mostFiles  = 1_000_000
	headBytes  = 1 << 14
	namedFiles = 8
	// Packaged manuals link to the scripts and fonts that they share here, and none of it is private.
	publicFolder = "/usr/share/"
)

var (
	forbidden = regexp.MustCompile(`[\x00-\x1f\x7f\\]`)
	stray     = regexp.MustCompile(`(?s)^(.*~|#.*#|.*\.tfstate(\.backup)?|Thumbs\.db|desktop\.ini|__MACOSX|Icon\r)$`)
	secret    = regexp.MustCompile(`(?s)^(\s*-----BEGIN (.*-----BEGIN )?[A-Z0-9 ]{0,30}PRIVATE KEY|PuTTY-User-Key-File-)`)

	errTooMany = fmt.Errorf("there are over %d files or folders, which is the most for one site", mostFiles)
)

type walker struct {
	top     string
	files   []file
	folders int
	leftOut map[string][]string // paths by reason
}

// walk returns the files to publish, and notes on those that it left out.
func walk(folder string) ([]file, []string, error) {
	top, err := filepath.Abs(folder)
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	if err != nil {
		return nil, nil, err
	}
	w := walker{top: top, leftOut: map[string][]string{}}
	err = w.enter("", []string{top})
	return w.files, w.notes(), err
}

// enter reads the last of the open folders, which has this path in the site.
func (w *walker) enter(within string, open []string) error {
	// Links between folders can multiply them without there being a single file.
	if w.folders++; w.folders > mostFiles {
		return errTooMany
	}
	folder := open[len(open)-1]
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if err == nil {
			err = w.visit(path.Join(within, entry.Name()), filepath.Join(folder, entry.Name()), open)
		}
	}
	return err
}

func (w *walker) visit(name, location string, open []string) error {
	if reason := objection(path.Base(name)); reason != "" {
		return w.leaveOut(name, reason)
	}
	if forbidden.MatchString(name) || !utf8.ValidString(name) {
		return fmt.Errorf("the path %q is not UTF-8, or has a backslash or a control character: rename the file", name)
	}
	target, err := filepath.EvalSymlinks(location)
	if err != nil || slices.Contains(open, target) {
		return w.leaveOut(name, "a link that leads nowhere, or in a circle")
	}
	inside, err := filepath.Rel(w.top, target)
	if err != nil || !filepath.IsLocal(inside) {
		if inside = ""; !strings.HasPrefix(target, publicFolder) {
			return fmt.Errorf("%s is a link to %s, which is outside the folder: copy it in, or remove the link", name, target)
		}
	}
	if slices.ContainsFunc(strings.Split(filepath.ToSlash(inside), "/"), func(part string) bool { return objection(part) != "" }) {
		return w.leaveOut(name, "a link to what is left out")
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return w.enter(name, append(open, target))
	case !info.Mode().IsRegular():
		return w.leaveOut(name, "not a regular file")
	}
	return w.add(name, target)
}

func (w *walker) add(name, location string) error {
	if len(w.files) == mostFiles {
		return errTooMany
	}
	found, head, err := hashFile(location, headBytes)
	if secret.Match(head) {
		return w.leaveOut(name, "a private key")
	}
	found.Path = name
	w.files = append(w.files, found)
	return err
}

func objection(name string) string {
	switch {
	case strings.HasPrefix(name, ".") && name != ".well-known":
		return "hidden"
	case stray.MatchString(name):
		return "a backup, or a tool's own file"
	}
	return ""
}

func (w *walker) leaveOut(name, reason string) error {
	w.leftOut[reason] = append(w.leftOut[reason], name)
	return nil
}

func (w *walker) notes() (notes []string) {
	for _, reason := range slices.Sorted(maps.Keys(w.leftOut)) {
		paths := w.leftOut[reason]
		named := strings.Join(paths[:min(len(paths), namedFiles)], ", ")
		if len(paths) > namedFiles {
			named += fmt.Sprintf(" and %d more", len(paths)-namedFiles)
		}
		notes = append(notes, fmt.Sprintf("Left out as %s: %s.", reason, named))
	}
	return notes
}
