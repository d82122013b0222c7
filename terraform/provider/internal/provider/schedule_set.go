package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const scheduleSets collection = "schedule-sets"

var scheduleOptions = []string{
	"clustering_id", "profile_id", "cell_size", "first_cell_us", "default_bytes", "header_bytes", "growth", "guest_rate",
}

var scheduleSet = scheduleSets.versioned(kind{
	name:  "schedule_set",
	about: "A schedule for each cluster of a clustering. A new clustering, or a change of an option, makes a new version.",
	attributes: attributes{
		"clustering_id": required(text, anID, "The clustering."),
		"profile_id":    optional(text, anID, "Time the schedules by this profile, in place of the safe defaults."),
		"cell_size":     optional(number, aCellSize, "The bytes of each datagram. The service's must be the same.").or(1232),
		"first_cell_us": optional(number, whole(1000, 60_000_000), "When the first cell leaves, after the request.").or(150_000),
		"default_bytes": optional(number, whole(1, 1<<30), "The largest object with an unknown name that can be carried.").or(262_144),
		"header_bytes":  optional(number, whole(0, 1<<20), "Room for a response's headers.").or(2048),
		"growth":        optional(number, between(0, 100), "Room for an object to grow, as a fraction of its ceiling.").or(0.03),
		"guest_rate":    optional(number, between(1000, 1e12), "Bytes a second that the guest can keep up.").or(50e6),
		"fit_previous": optional(flag, nil,
			"When the corpus changes, fit each name's old size as well as its new one, so that either content can be served. "+
				"Setting it to false makes a version that fits only the new.").or(true),

		"also_fits_clustering_id": computed(text, "The clustering of the old content that it also fits, or null."),
		"schedules":               computed(number, "How many schedules it has."),
		"default_sid":             computed(number, "The schedule for unknown names."),
		"checksum":                computed(text, "The checksum of its schedule database."),
		"predicted_overhead":      computed(number, "The clustering's mean overhead."),
		"predicted_wire_overhead": computed(number, "The same on the wire: with whole cells, their headers and the room to grow."),
	},
}, submitScheduleSet, scheduleSetIsStale)

func scheduleSetIsStale(prior, planned object) (bool, error) {
	tightens := !planned.flag("fit_previous") && prior["also_fits_clustering_id"] != nil
	return tightens || planned.differs(prior, scheduleOptions...), nil
}

func submitScheduleSet(ctx context.Context, c *api.Client, prior, planned object) (job api.Job, err error) {
	body := planned.pick(scheduleOptions...)
	if prior != nil && planned.flag("fit_previous") {
		if body["also_fits_clustering_id"], err = stillPublished(ctx, c, prior, planned); err != nil {
			return job, err
		}
		// The set in force may itself still fit older content, which the guest may be serving.
		if body["also_fits_clustering_id"] != nil {
			body["also_fits_schedule_set_id"] = prior["id"]
		}
	}
	err = c.Post(ctx, string(scheduleSets), body, &job)
	return job, err
}

// stillPublished returns the ID of the clustering of other content that the guest may still serve, or nil.
func stillPublished(ctx context.Context, c *api.Client, prior, planned object) (any, error) {
	before, err := clusterings.get(ctx, c, prior.text("clustering_id"))
	if err != nil {
		return nil, err
	}
	after, err := clusterings.get(ctx, c, planned.text("clustering_id"))
	if err != nil {
		return nil, err
	}
	if after.differs(before, "corpus_digest") {
		return before["id"], nil
	}
	return prior["also_fits_clustering_id"], nil
}
