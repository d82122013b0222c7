package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

// A listing is a type of data source: filters, and one attribute that holds what they match.
type listing struct {
	name       string
	about      string
	attributes attributes
	into       string
	list       func(ctx context.Context, c *api.Client, config object) ([]object, error)
}

// listed is a listing as the framework sees it.
type listed struct {
	listing
	connection
}

var _ datasource.DataSourceWithConfigure = (*listed)(nil)

func (l *listed) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + l.name
}

func (l *listed) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{MarkdownDescription: l.about, Attributes: l.attributes.ofDataSource()}
}

func (l *listed) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	l.client, _ = req.ProviderData.(*api.Client)
}

func (l *listed) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	err := l.within(ctx, readTimeout, func(ctx context.Context, c *api.Client) error {
		found, err := l.list(ctx, c, objectOf(req.Config.Raw))
		items := make([]any, len(found))
		for i, item := range found {
			items[i] = map[string]any(item)
		}
		resp.State.Raw = overlay(req.Config.Raw, object{l.into: items})
		return err
	})
	report(&resp.Diagnostics, "Cannot read the "+l.name, err)
}
