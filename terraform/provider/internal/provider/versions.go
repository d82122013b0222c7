package provider

import (
	"context"
	"maps"
	"slices"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

// Corpora, clusterings and schedule sets never change, and cannot be deleted while they are in use.
// Terraform's replacement would delete the old one first, from under a live service, and would not
// tell the new one what came before it. So a resource stands for a line of versions. An update
// makes the next, with a new id, and the state lists the earlier ones until they can be deleted.

var supersededAttribute = computed(textList,
	"Earlier versions that still exist. Each later version deletes those that are no longer in use, and a destroy deletes them all.")

// A maker submits the job that makes a version. prior is nil for the first.
type maker func(ctx context.Context, c *api.Client, prior, planned object) (api.Job, error)

// versioned completes a kind whose objects are made by jobs.
func (in collection) versioned(k kind, submit maker) kind {
	for name, a := range k.attributes {
		a.isFixed = name == "tenant_id"
		k.attributes[name] = a
	}
	k.attributes["id"] = computed(text, "The ID of the current version.")
	k.attributes["superseded_ids"] = supersededAttribute
	k.waits = map[string]string{"create": "the job", "update": "a new version's job"}
	imported := object{"superseded_ids": []any{}}
	maps.Copy(imported, k.imported)
	k.imported = imported
	k.needsTenant = always
	k.create = func(ctx context.Context, c *api.Client, planned object) (object, error) {
		return in.next(ctx, c, submit, nil, planned)
	}
	k.update = func(ctx context.Context, c *api.Client, prior, planned object) (object, error) {
		if planned["id"] != unknown {
			return prior, nil
		}
		return in.next(ctx, c, submit, prior, planned)
	}
	k.read = in.read
	k.delete = in.deleteVersions
	return k
}

func (in collection) next(ctx context.Context, c *api.Client, submit maker, prior, planned object) (object, error) {
	c = c.For(planned.text("tenant_id"))
	job, err := submit(ctx, c, prior, planned)
	made, err := in.await(ctx, c, job, err)
	if made == nil {
		return nil, err
	}
	ctx, cancel := afterwards(ctx)
	defer cancel()
	superseded := []any{}
	for _, id := range prior.texts("superseded_ids") {
		// A version that cannot be deleted stays listed, and the next update or a destroy tries again.
		if c.Delete(ctx, in.at(id)) != nil {
			superseded = append(superseded, id)
		}
	}
	if prior != nil {
		// The version just replaced stays: other resources still refer to it, and a rollback needs it.
		superseded = append(superseded, prior["id"])
	}
	made["superseded_ids"] = superseded
	return made, err
}

// deleteVersions deletes the current version last, so that the resource stays in the state if an
// earlier version is still in use.
func (in collection) deleteVersions(ctx context.Context, c *api.Client, prior object) error {
	for _, id := range slices.Concat(prior.texts("superseded_ids"), []string{prior.text("id")}) {
		if err := c.Delete(ctx, in.at(id)); err != nil {
			return err
		}
	}
	return nil
}
