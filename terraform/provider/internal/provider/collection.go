package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

// A collection is a path of the API, with the usual routes under it.
type collection string

var ownerAttribute = optional(text, anID,
	"The tenant that owns it. An operator must set this, and a tenant's token need not.").orComputed().fixed()

func always(object) bool { return true }

func (in collection) at(id string) string { return string(in) + "/" + id }

func (in collection) post(ctx context.Context, c *api.Client, body object) (object, error) {
	var made object
	err := c.Post(ctx, string(in), body, &made)
	return made, err
}

func (in collection) get(ctx context.Context, c *api.Client, id string) (object, error) {
	var found object
	err := c.Get(ctx, in.at(id), &found)
	return found, err
}

func (in collection) patch(ctx context.Context, c *api.Client, id string, body object) (object, error) {
	var changed object
	err := c.Patch(ctx, in.at(id), body, &changed)
	return changed, err
}

func (in collection) read(ctx context.Context, c *api.Client, prior object) (object, error) {
	return in.get(ctx, c, prior.text("id"))
}

func (in collection) delete(ctx context.Context, c *api.Client, prior object) error {
	return c.Delete(ctx, in.at(prior.text("id")))
}
