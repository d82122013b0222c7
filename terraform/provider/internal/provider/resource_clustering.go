package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/resourcevalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const clusterings collection = "clusterings"

var clusteringOptions = clusterings.request().Names()

var clustering = clusterings.versioned(kind{
	name: "clustering",
	about: "A partition of a corpus into clusters. A new corpus makes a new version, in which objects keep their " +
		"clusters where they can. A new `min_size`, `overhead_budget` or `objective` clusters files afresh, so an " +
		"observer can intersect an object's old and new clusters. Pages keep theirs.",
	attributes: clusterings.attributes().with(map[string]traits{
		"min_size":    {defersToAPI: true},
		"objective":   {defersToAPI: true},
		"previous_id": {isReadOnly: true},
		"afresh":      {isReadOnly: true},
	}).and(attributes{
		"keep_clusters": optional(flag, "Start each new version from the last. If false, each is clustered afresh.").or(true),
	}),
	validators: []resource.ConfigValidator{
		resourcevalidator.ExactlyOneOf(path.MatchRoot("min_size"), path.MatchRoot("overhead_budget")),
	},
	isStale: clusteringIsStale,
}, submitClustering)

func clusteringIsStale(prior, planned object) (bool, error) {
	stale := planned.differs(prior, clusteringOptions...)
	if stale && planned["overhead_budget"] != nil && !planned.differs(prior, "min_size") {
		planned.forget("min_size")
	}
	return stale, nil
}

func submitClustering(ctx context.Context, c *api.Client, prior, planned object) (job api.Job, err error) {
	body := planned.pick(clusteringOptions...)
	sameSize := planned["overhead_budget"] != nil || !planned.differs(prior, "min_size")
	sameGoal := sameSize && !planned.differs(prior, "overhead_budget", "objective")
	if planned.flag("keep_clusters") && (sameGoal || prior["site"] != nil) {
		body["previous_id"] = prior["id"]
	}
	err = c.Post(ctx, string(clusterings), body, &job)
	return job, err
}
