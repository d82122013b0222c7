package provider

import (
	"context"
	"maps"
	"slices"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const priceLists collection = "prices"

// The answer has each price's default, and the request has its form.
var priceAttributes = func() attributes {
	all := convert(priceLists.request(), input).without("starts_at")
	for name, a := range all {
		all[name] = a.or(priceLists.answer()[name].Default)
	}
	return all.and(attributes{"currency": required(all.get("currency").Field, all.get("currency").Description)})
}()

var priceFields = slices.Collect(maps.Keys(priceAttributes))

var prices = kind{
	name: "prices",
	about: "The cloud's price list, of which there is one. It needs an operator's token. A change applies at once, and " +
		"past usage keeps its prices. A GB is 10^9 bytes, and a month is 730 hours. Destroying it leaves the prices in force.",
	attributes: convert(priceLists.answer(), output).only("id", "starts_at").and(priceAttributes),
	isStale: func(prior, planned object) (bool, error) {
		return planned.differs(prior, priceFields...), nil
	},
	create: setPrices,
	read: func(ctx context.Context, c *api.Client, _ object) (object, error) {
		return priceLists.get(ctx, c, "current")
	},
	update: func(ctx context.Context, c *api.Client, _, planned object) (object, error) {
		return setPrices(ctx, c, planned)
	},
	delete: func(context.Context, *api.Client, object) error { return nil },
}

func setPrices(ctx context.Context, c *api.Client, planned object) (object, error) {
	var made object
	err := c.Post(ctx, string(priceLists), planned.pick(priceFields...), &made)
	return made, err
}
