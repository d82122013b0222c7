package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const scheduleSets collection = "schedule-sets"

var scheduleOptions = scheduleSets.request().Names()

var scheduleSet = scheduleSets.versioned(kind{
	name:  "schedule_set",
	about: "A schedule for each cluster of a clustering. A new clustering, or a change of an option, makes a new version.",
	attributes: scheduleSets.attributes().with(map[string]traits{
		"also_fits_clustering_id":   {isReadOnly: true},
		"also_fits_schedule_set_id": {isReadOnly: true},
		"header_bytes":              {defersToAPI: true},
		"allowed_origins":           {spelling: anOrigin},
		"growth":                    {defersToAPI: true},
	}).and(attributes{
		"fit_previous": optional(flag,
			"When the corpus changes, fit each name's old size as well as its new one, so that either content can be served. "+
				"Setting it to false makes a version that fits only the new.").or(true),
	}),
	isStale: scheduleSetIsStale,
}, submitScheduleSet)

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
