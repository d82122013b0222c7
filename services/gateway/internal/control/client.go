// Package control talks to the control plane. A gateway works on without it.
package control

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	callTimeout = 5 * time.Second
	answerMax   = 64 << 20
	// Strangers can cause calls, by asking for ACME challenges. This bounds what they add.
	connectionsMax = 4
)

var ErrNotFound = errors.New("the control plane has no such thing")

type Client struct {
	url   string
	token func() (string, error)
	http  *http.Client
}

// NewClient asks for the token at each call, so that it can be replaced without a restart.
func NewClient(url string, token func() (string, error), roots *x509.CertPool) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = connectionsMax, connectionsMax
	return &Client{strings.TrimRight(url, "/"), token, &http.Client{
		Transport:     transport,
		Timeout:       callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Roots reads a file of certificates to trust. With no file it gives nil, which means the system's.
func Roots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// Call sends and receives JSON. Either the question or the answer may be nil.
func (c *Client) Call(ctx context.Context, method, path string, question, answer any) error {
	request, err := c.newRequest(ctx, method, path, question)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, answerMax))
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%w as %s", ErrNotFound, request.URL.Path)
	case response.StatusCode/100 != 2:
		var problem struct{ Detail string }
		json.Unmarshal(body, &problem)
		return fmt.Errorf("the control plane answered %s. %s", response.Status, problem.Detail)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(body, answer)
}

func (c *Client) newRequest(ctx context.Context, method, path string, question any) (*http.Request, error) {
	token, err := c.token()
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	if question != nil {
		if err := json.NewEncoder(&body).Encode(question); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}
