package provider

import (
	"context"
	"errors"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const imageGrants collection = "image-grants"

var imageGrant = kind{
	name: "image_grant",
	about: "Lets one tenant, or all, run an image and so read whatever it serves. It needs an operator's token. " +
		"It cannot be destroyed while an instance relies on it, so give instances their `image` from here.",
	attributes: attributes{
		"id":        computed(text, "The grant's ID."),
		"image":     required(text, aName, "An image that hosts offer, or will.").fixed(),
		"tenant_id": optional(text, anID, "The tenant that may run it.").fixed(),
		"public":    optional(flag, nil, "Let every tenant run it.").or(false).fixed(),
	},
	validate: func(config object) error {
		known := config["public"] != unknown && config["tenant_id"] != unknown
		if known && config.flag("public") == (config["tenant_id"] != nil) {
			return errors.New("set either tenant_id or public = true")
		}
		return nil
	},
	create: func(ctx context.Context, c *api.Client, planned object) (object, error) {
		return imageGrants.post(ctx, c, planned.pick("image", "tenant_id", "public"))
	},
	read:   imageGrants.read,
	delete: imageGrants.delete,
}
