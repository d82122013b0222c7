package provider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichTokenIsUsed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("from-file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("EVENWIRE_TOKEN", "from-variable")
	for _, c := range []struct {
		settings                  object
		fileVariable, want, cause string
	}{
		{settings: object{}, want: "from-variable"},
		{settings: object{}, fileVariable: file, want: "from-file"},
		{settings: object{"token": "given"}, fileVariable: file, want: "given"},
		{settings: object{"token_file": file}, want: "from-file"},
		{settings: object{"token": ""}, cause: "there is no token"},
		{settings: object{"token": "given", "token_file": file}, cause: "not both"},
		{settings: object{"token": "two\nlines"}, cause: "characters that no token has"},
		{settings: object{"token_file": file + "s"}, cause: "cannot read token_file"},
	} {
		t.Setenv("EVENWIRE_TOKEN_FILE", c.fileVariable)
		got, err := chooseToken(c.settings)
		if got != c.want || (err != nil && (c.cause == "" || !strings.Contains(err.Error(), c.cause))) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
