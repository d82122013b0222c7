package provider

import (
	"cmp"
	"context"
	"strings"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
	"evenwire.internal/terraform-provider-evenwire/internal/contract"
)

// A collection is a path of the API, with the usual routes under it.
type collection string

var ownerAttribute = optional(anID, "The tenant that owns it.").fixed().with(traits{
	note: "An operator must set this, and a tenant's token need not.", defersToAPI: true,
})

func always(object) bool { return true }

// request returns the fields that make an object.
func (in collection) request() contract.Fields { return contract.Request("post", string(in)) }

// changeable returns the fields that change an object in place.
func (in collection) changeable() contract.Fields {
	id := strings.TrimSuffix(string(in), "s") + "_id"
	fields := contract.Request("patch", in.at("{"+id+"}"))
	delete(fields, id)
	return fields
}

// answer returns the fields of an object.
func (in collection) answer() contract.Fields {
	return contract.Answer("get", string(in))["items"].Items.Properties
}

// attributes has an input for each field of the request, and an output for each other field of an object.
func (in collection) attributes() attributes {
	all, changeable := convert(in.answer(), output), in.changeable()
	delete(all, "created_at")
	if _, isOwned := all["tenant_id"]; isOwned {
		all["tenant_id"] = ownerAttribute
	}
	for name, a := range convert(in.request(), input) {
		_, changes := changeable[name]
		a.Description, a.isFixed = cmp.Or(a.Description, all[name].Description), !changes
		all[name] = a
	}
	return all
}

func (in collection) at(id string) string { return string(in) + "/" + id }

// create sends those attributes that are fields of the request.
func (in collection) create(ctx context.Context, c *api.Client, planned object) (object, error) {
	var made object
	err := c.Post(ctx, string(in), planned.pick(in.request().Names()...), &made)
	return made, err
}

// await returns what a job makes, unless submitting the job gave an error. Once the job has
// succeeded, it returns at least the ID, even with an error, so that the state can record it.
func (in collection) await(ctx context.Context, c *api.Client, job api.Job, err error) (object, error) {
	if err == nil {
		err = c.Finish(ctx, job)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := afterwards(ctx)
	defer cancel()
	made, err := in.get(ctx, c, job.ResourceID)
	if err != nil {
		made = object{"id": job.ResourceID}
	}
	return made, err
}

// afterwards gives the calls that follow a job their own time, in case the job used up the timeout.
func afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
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
