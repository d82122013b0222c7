package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

type seen struct{ line, key, body string }

// script serves each answer in turn, and the last one from then on.
func script(t *testing.T, answers ...http.HandlerFunc) (*Client, func() []seen) {
	var (
		lock     sync.Mutex
		requests []seen
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		lock.Lock()
		answer := answers[min(len(requests), len(answers)-1)]
		requests = append(requests, seen{r.Method + " " + r.RequestURI, r.Header.Get("Idempotency-Key"), string(body)})
		lock.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	client := New(server.URL+"/", "secret", nil)
	client.http.RetryWaitMin, client.http.RetryWaitMax = time.Millisecond, time.Millisecond
	return client, func() []seen {
		lock.Lock()
		defer lock.Unlock()
		return slices.Clone(requests)
	}
}

func says(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func hangsUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func interrupts(cancel context.CancelFunc) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestEveryTryOfAChangeIsTheSameRequest(t *testing.T) {
	client, requests := script(t, hangsUp, says(503, ""), says(429, ""), says(202, `{"id": "job_1"}`))
	const file = "name,size\na,1\n"
	for range 2 {
		var job Job
		if err := client.Upload(t.Context(), "corpora", strings.NewReader(file), int64(len(file)), &job); err != nil || job.ID != "job_1" {
			t.Fatal(job, err)
		}
	}
	got := requests()
	first := seen{"POST /v1/corpora", got[0].key, file}
	if len(got) != 5 || first.key == "" || !slices.Equal(got[:4], slices.Repeat([]seen{first}, 4)) {
		t.Fatalf("got %v", got)
	}
	if got[4].key == first.key {
		t.Error("the next change has the same key")
	}
}

func TestARefusalIsNotRetried(t *testing.T) {
	client, requests := script(t, says(409, `{"code": "in_use", "detail": "It is in use."}`))
	err := client.Delete(t.Context(), "corpora/c")
	wantError(t, err, "It is in use.")
	if !Is(err, "in_use") || len(requests()) != 1 {
		t.Errorf("got %v after %v", err, requests())
	}
}

func TestOnlyTheAPICanSayThatSomethingIsGone(t *testing.T) {
	redirects := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }
	client, _ := script(t, says(404, `{"code": "not_found"}`), says(404, "<h1>nginx</h1>"), redirects, says(200, ""))
	if err := client.Delete(t.Context(), "corpora/c"); err != nil {
		t.Error(err)
	}
	wantError(t, client.Delete(t.Context(), "corpora/c"), "404", "url")
	wantError(t, client.Delete(t.Context(), "corpora/c"), "302", "url")
}

func TestListFollowsCursors(t *testing.T) {
	client, requests := script(t,
		says(200, `{"items": [1, 2], "next_cursor": "a+b"}`), says(200, `{"items": [3], "next_cursor": null}`))
	items, err := List[int](t.Context(), client, "usage", map[string][]string{"by": {"tenant"}})
	if err != nil || !slices.Equal(items, []int{1, 2, 3}) {
		t.Fatal(items, err)
	}
	if line := requests()[1].line; line != "GET /v1/usage?by=tenant&cursor=a%2Bb&limit=1000" {
		t.Error(line)
	}
}
