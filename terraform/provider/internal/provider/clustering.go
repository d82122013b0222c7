package provider

import (
	"context"
	"errors"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const clusterings collection = "clusterings"

var clusteringOptions = []string{"corpus_id", "min_size", "overhead_budget", "objective", "slack", "seed", "effort"}

var anEffort = ruleOf("above 0, and at most 20", func(effort float64) bool { return effort > 0 && effort <= 20 })

var clustering = clusterings.versioned(kind{
	name: "clustering",
	about: "A partition of a corpus into clusters. A new corpus makes a new version, in which objects keep their " +
		"clusters where they can. A new `min_size`, `overhead_budget` or `objective` clusters afresh, so an " +
		"observer can intersect an object's old and new clusters.",
	attributes: attributes{
		"corpus_id":       required(text, anID, "The corpus."),
		"min_size":        optional(number, whole(1, 20_000_000), "The fewest objects in a cluster. Set this or `overhead_budget`.").orComputed(),
		"overhead_budget": optional(number, between(0, 1e6), "Take the largest `min_size` whose overhead is within this. 0.05 is 5%."),
		"objective":       optional(text, oneOf("relative", "bytes"), "Minimise the mean overhead, or the padding bytes.").or("relative"),
		"slack":           optional(number, between(0, 1e6), "How far a document may outgrow its old ceiling and stay, as a fraction.").or(0.25),
		"seed":            optional(number, whole(0, 1<<32-1), "Seeds the search, for videos.").or(0),
		"effort":          optional(number, anEffort, "Scales the search, for videos.").or(1),
		"keep_clusters":   optional(flag, nil, "Start each new version from the last. If false, each is clustered afresh.").or(true),

		"corpus_digest":         computed(text, "The corpus's `digest`."),
		"previous_id":           computed(text, "The version whose clusters this one kept, or null."),
		"objects":               computed(number, "How many objects it has."),
		"clusters":              computed(number, "How many clusters it has."),
		"smallest_cluster":      computed(number, "How many objects the smallest has."),
		"mean_overhead":         computed(number, "The mean of the objects' overheads."),
		"byte_overhead":         computed(number, "All padding over all objects' own bytes."),
		"max_overhead":          computed(number, "The highest overhead of an object."),
		"added":                 computed(number, "With `previous_id`: how many objects are new."),
		"removed":               computed(number, "With `previous_id`: how many are gone."),
		"moved":                 computed(number, "With `previous_id`: how many had to leave the rest of their old cluster."),
		"smallest_intersection": computed(number, "With `previous_id`: the fewest objects that share both an old and a new cluster."),
		"exposed":               computed(number, "With `previous_id`: how many have an intersection under `min_size`."),
		"most_exposed":          computed(textList, "Up to 100 of those, the smallest intersection first."),
	},
	validate: func(config object) error {
		if config["min_size"] == unknown || config["overhead_budget"] == unknown {
			return nil
		}
		if (config["min_size"] == nil) == (config["overhead_budget"] == nil) {
			return errors.New("set exactly one of min_size and overhead_budget")
		}
		return nil
	},
}, submitClustering, clusteringIsStale)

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
	if planned.flag("keep_clusters") && sameSize && !planned.differs(prior, "overhead_budget", "objective") {
		body["previous_id"] = prior["id"]
	}
	err = c.Post(ctx, string(clusterings), body, &job)
	return job, err
}
