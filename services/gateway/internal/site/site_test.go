package site

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"evenwire.internal/gateway/internal/routes"
)

func TestOnlyASitesOwnPagesOpenItsSocket(t *testing.T) {
	for origin, want := range map[string]bool{
		"": true, "https://a.example": true, "https://A.example:8443": true,
		"http://a.example": false, "https://b.a.example": false, "https://a.example.b": false, "null": false,
	} {
		r := &http.Request{Host: "a.example", TLS: new(tls.ConnectionState), Header: http.Header{"Origin": {origin}}}
		if isOwnOrigin(r) != want {
			t.Errorf("%q gives %v", origin, !want)
		}
	}
}

func TestEncodings(t *testing.T) {
	f := &file{forms: []form{{encoding: "br"}, {encoding: "gzip"}, {}}}
	for header, want := range map[string]string{
		"": "", "gzip, deflate, br, zstd": "br", "br;q=0, GZIP ; q=0.5": "gzip", "brotli": "",
	} {
		if got := f.formFor(header).encoding; got != want {
			t.Errorf("%q gets %q", header, got)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("GET", "/a/../b?c", "br;q=0")
	f.Add("POST", "//b.example/%2f", "gzip")
	f.Add("GET", "/.evenwire/cells", "")
	s := &Site{Routes: new(routes.Table), Client: &Client{boot: notice("boot")}}
	key := make(routes.Hex, 32)
	public := &routes.Public{KeyID: key[:16], Key: key, StampKey: key}
	s.Routes.Replace([]routes.Service{{Names: []string{"a.example"}, CellSize: 1232, Key: key, Public: public}})
	want := httptest.NewRecorder()
	s.ServeHTTP(want, httptest.NewRequest("GET", "http://a.example/", nil))
	f.Fuzz(func(t *testing.T, method, target, encodings string) {
		parsed, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		r := &http.Request{Method: method, Host: "a.example", URL: parsed, Header: http.Header{"Accept-Encoding": {encodings}}}
		got, moved := httptest.NewRecorder(), httptest.NewRecorder()
		if s.ServeHTTP(got, r); got.Code != http.StatusOK || !reflect.DeepEqual(got, want) {
			t.Fatalf("the answer is %v", got)
		}
		Redirect(s.Routes, 443)(moved, r)
		rest, isOurs := strings.CutPrefix(moved.Header().Get("Location"), "https://a.example")
		if !isOurs || rest != "" && rest[0] != '/' && rest[0] != '?' {
			t.Fatalf("it redirects to %v", moved.Header())
		}
	})
}
