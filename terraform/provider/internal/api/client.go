// Package api calls the control plane: authentication, safe retries, errors, paging and waits.
package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// Problem is a refusal by the API.
type Problem struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return fmt.Sprintf("%s (%s)", p.Detail, p.Code) }

// Is reports whether err is a refusal with this code.
func Is(err error, code string) bool {
	var problem *Problem
	return errors.As(err, &problem) && problem.Code == code
}

// Client is safe for concurrent use. Its paths are relative to /v1.
type Client struct {
	base, token, tenant string
	http                *retryablehttp.Client
}

// New returns a client that trusts only roots, or the system's CAs if roots is nil.
func New(base, token string, roots *x509.CertPool) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	transport.ResponseHeaderTimeout = 2 * time.Minute

	retrying := retryablehttp.NewClient()
	retrying.HTTPClient = &http.Client{
		Transport: transport,
		// Following a redirect would turn a POST into a GET, whose answer would pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	retrying.Logger = nil
	retrying.RetryWaitMin, retrying.RetryWaitMax, retrying.RetryMax = time.Second/4, 4*time.Second, 12
	retrying.ErrorHandler = retryablehttp.PassthroughErrorHandler
	return &Client{base: strings.TrimRight(base, "/"), token: token, http: retrying}
}

// For returns a client that acts for a tenant, or for the token's own if tenantID is empty.
func (c *Client) For(tenantID string) *Client {
	acting := *c
	acting.tenant = tenantID
	return &acting
}

// Get decodes the answer into out.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	return c.send(ctx, http.MethodGet, path, nil, out)
}

// Post sends body as JSON, and decodes the answer into out unless that is nil.
func (c *Client) Post(ctx context.Context, path string, body, out any) error {
	return c.sendJSON(ctx, http.MethodPost, path, body, out)
}

// Patch is like Post.
func (c *Client) Patch(ctx context.Context, path string, body, out any) error {
	return c.sendJSON(ctx, http.MethodPatch, path, body, out)
}

// Upload posts a file without holding it in memory.
func (c *Client) Upload(ctx context.Context, path string, file io.ReaderAt, size int64, out any) error {
	return c.send(ctx, http.MethodPost, path, &content{"application/octet-stream", file, size}, out)
}

// Put is like Upload.
func (c *Client) Put(ctx context.Context, path string, file io.ReaderAt, size int64, out any) error {
	return c.send(ctx, http.MethodPut, path, &content{"application/octet-stream", file, size}, out)
}

// Delete succeeds if the object is gone, also if it was gone already.
func (c *Client) Delete(ctx context.Context, path string) error {
	err := c.send(ctx, http.MethodDelete, path, nil, nil)
	if Is(err, "not_found") {
		return nil
	}
	return err
}

// Role returns the role of the client's token.
func (c *Client) Role(ctx context.Context) (string, error) {
	var identity struct{ Role string }
	err := c.Get(ctx, "identity", &identity)
	if Is(err, "not_found") {
		err = fmt.Errorf("there is no Evenwire API at %s/v1: check the provider's url", c.base)
	}
	return identity.Role, err
}

// List returns the items of every page.
func List[Item any](ctx context.Context, c *Client, path string, filters url.Values) ([]Item, error) {
	query := url.Values{"limit": {"1000"}}
	maps.Copy(query, filters)
	var items []Item
	for {
		var page struct {
			Items      []Item
			NextCursor string `json:"next_cursor"`
		}
		if err := c.Get(ctx, path+"?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.NextCursor == "" {
			return items, nil
		}
		query.Set("cursor", page.NextCursor)
	}
}

func (c *Client) sendJSON(ctx context.Context, method, path string, body, out any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.send(ctx, method, path, &content{"application/json", bytes.NewReader(encoded), int64(len(encoded))}, out)
}

// content is a body that each try reads from its start.
type content struct {
	mediaType string
	data      io.ReaderAt
	size      int64
}

func (c *content) open() (io.Reader, error) { return io.NewSectionReader(c.data, 0, c.size), nil }

func (c *Client) send(ctx context.Context, method, path string, body *content, out any) error {
	request, err := retryablehttp.NewRequestWithContext(ctx, method, c.base+"/v1/"+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("User-Agent", "terraform-provider-evenwire")
	if c.tenant != "" {
		request.Header.Set("Evenwire-Tenant", c.tenant)
	}
	if body != nil {
		if err := request.SetBody(body.open); err != nil {
			return err
		}
		request.ContentLength = body.size
		request.Header.Set("Content-Type", body.mediaType)
	}
	if method != http.MethodGet {
		// Every try carries the same key, so a change whose answer was lost is not made twice.
		request.Header.Set("Idempotency-Key", rand.Text())
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the API at %s: %w", c.base, err)
	}
	defer response.Body.Close()
	return c.decode(response, out)
}

func (c *Client) decode(response *http.Response, out any) error {
	body := json.NewDecoder(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		problem := &Problem{}
		if body.Decode(problem) != nil || problem.Code == "" {
			return fmt.Errorf("%s answered %s: check the provider's url", c.base, response.Status)
		}
		return problem
	}
	if out == nil {
		return nil
	}
	if err := body.Decode(out); err != nil {
		return fmt.Errorf("cannot read the answer of %s: %w", c.base, err)
	}
	return nil
}
