package provider

import (
	"errors"
)

const imageGrants collection = "image-grants"

var imageGrant = kind{
	name: "image_grant",
	about: "Lets one tenant, or all, run an image and so read whatever it serves. It needs an operator's token. " +
		"It cannot be destroyed while an instance relies on it, so give instances their `image` from here.",
	attributes: imageGrants.attributes().and(attributes{
		// The provider acts for no tenant here, so the API has none to default to.
		"tenant_id": optional(anID, "The tenant that may run it.").fixed(),
	}),
	validate: func(config object) error {
		known := config["public"] != unknown && config["tenant_id"] != unknown
		if known && config.flag("public") == (config["tenant_id"] != nil) {
			return errors.New("set either tenant_id or public = true")
		}
		return nil
	},
	create: imageGrants.create,
	read:   imageGrants.read,
	delete: imageGrants.delete,
}
