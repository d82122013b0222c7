package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
	"evenwire.internal/terraform-provider-evenwire/internal/contract"
)

// A listing is a type of data source: filters, and one attribute that holds what they match.
type listing struct {
	name, about string
	filters     attributes
	into, items string // the name and description of the attribute that holds the matches
	columns     attributes
	list        func(ctx context.Context, c *api.Client, config object) ([]object, error)
}

// filters returns query parameters of the collection's listing. The API applies their defaults.
func (in collection) filters(names ...string) attributes {
	return convert(contract.Request("get", string(in)), func(field contract.Field) attribute {
		return attribute{Field: field, isOptional: true}
	}).only(names...)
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
	matches := computed(contract.Field{Type: "array", Items: &contract.Field{}}, l.items)
	matches.members = l.columns
	all := attributes{l.into: matches}.and(l.filters)
	resp.Schema = schema.Schema{MarkdownDescription: l.about, Attributes: build[schema.Attribute](all)}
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
