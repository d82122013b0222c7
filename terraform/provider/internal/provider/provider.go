// Package provider is Evenwire's provider for Terraform and OpenTofu.
package provider

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

// Address is the provider's source. No public registry can answer for an .internal name, so a
// missing mirror cannot fetch a stranger's plugin and hand it the operator's token.
const Address = "evenwire.internal/evenwire/evenwire"

const (
	defaultURL  = "http://127.0.0.1:8470"
	readTimeout = 5 * time.Minute
)

var (
	kinds = []kind{
		host, hostReady, mitigationDomain, tenant, imageGrant, token, corpus, clustering, scheduleSet, service, deploy, instance,
		release, ownImage, prices,
	}
	listings = []listing{hostListing, usageListing}
)

type evenwire struct{}

// New returns the provider.
func New() provider.Provider { return evenwire{} }

func (evenwire) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "evenwire"
}

func (evenwire) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Manages an Evenwire control plane through its REST API.",
		Attributes: build[schema.Attribute](attributes{
			"url":        optional(text, "The API, without `/v1`. The default is `EVENWIRE_URL`, or else `"+defaultURL+"`.").with(traits{spelling: aURL}),
			"token":      optional(secret, "The bearer token. With neither this nor `token_file`, it is read from `EVENWIRE_TOKEN_FILE`, or else is `EVENWIRE_TOKEN`."),
			"token_file": optional(text, "A file that holds the token."),
			"ca_file":    optional(text, "A PEM file of the only CAs to trust. The default is `EVENWIRE_CA_FILE`, or else the system's CAs."),
		}),
	}
}

func (evenwire) Configure(_ context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	// A setting may come from a resource of the same run. New resources can be planned without it.
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	client, err := connect(objectOf(req.Config.Raw))
	report(&resp.Diagnostics, "Cannot configure the Evenwire provider", err)
	resp.ResourceData, resp.DataSourceData = client, client
}

func (evenwire) Resources(context.Context) (all []func() resource.Resource) {
	for _, k := range kinds {
		all = append(all, func() resource.Resource { return &managed{kind: k} })
	}
	return all
}

func (evenwire) DataSources(context.Context) (all []func() datasource.DataSource) {
	for _, l := range listings {
		all = append(all, func() datasource.DataSource { return &listed{listing: l} })
	}
	return all
}

func connect(settings object) (*api.Client, error) {
	url := cmp.Or(settings.text("url"), os.Getenv("EVENWIRE_URL"), defaultURL)
	if !aURL.holds(url) {
		return nil, fmt.Errorf("EVENWIRE_URL must be %s, not %q", aURL.wanted, url)
	}
	token, err := chooseToken(settings)
	if err != nil {
		return nil, err
	}
	roots, err := readRoots(cmp.Or(settings.text("ca_file"), os.Getenv("EVENWIRE_CA_FILE")))
	if err != nil {
		return nil, err
	}
	return api.New(url, token, roots), nil
}

func chooseToken(settings object) (string, error) {
	token, file := settings.text("token"), settings.text("token_file")
	if token != "" && file != "" {
		return "", errors.New("set token or token_file, not both")
	}
	// A setting that is given but empty does not fall back to the environment, whose token may have
	// far more rights.
	if settings["token"] == nil && settings["token_file"] == nil {
		token, file = os.Getenv("EVENWIRE_TOKEN"), os.Getenv("EVENWIRE_TOKEN_FILE")
	}
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("cannot read token_file: %w", err)
		}
		token = string(content)
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", errors.New("there is no token: set token, token_file or EVENWIRE_TOKEN")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < '!' || r > '~' }) {
		return "", errors.New("the token holds characters that no token has")
	}
	return token, nil
}

func readRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file %s holds no PEM certificate", file)
	}
	return roots, nil
}

// A connection has no client while the provider's settings are unknown.
type connection struct{ client *api.Client }

func (c connection) within(ctx context.Context, limit time.Duration, call func(context.Context, *api.Client) error) error {
	if c.client == nil {
		return errors.New("the provider's settings are known only after apply: first apply what they come from, with -target")
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx, c.client)
}

func report(diagnostics *diag.Diagnostics, summary string, err error) {
	if err != nil {
		diagnostics.AddError(summary, err.Error())
	}
}
