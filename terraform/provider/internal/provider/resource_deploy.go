package provider

import (
	"context"
	"net/url"
	"slices"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const deploys collection = "deploys"

var deployOptions = []string{"service_id", "min_size", "objective", "max_overhead", "finish", "force", "allowed_origins"}

var deploy = kind{
	name: "deploy",
	about: "A service's content, deployed as `evenwire deploy` does it: objects keep their clusters, and the schedules " +
		"are checked and timed against the running guest and rolled out. New content or options make a new deploy, and so does a " +
		"schedule set that was put in force elsewhere. Leave the service's `schedule_set_id` unset. " +
		"Destroying it changes nothing: the service keeps its schedules.",
	waits: map[string]string{"create": "the upload, the job and the rollout", "update": "the upload, the job and the rollout"},
	attributes: convert(deploys.answer(), output).only(
		"id", "corpus_id", "corpus_digest", "clustering_id", "schedule_set_id", "fits_old_sizes", "objects", "clusters",
		"mean_overhead", "predicted_wire_overhead", "added", "removed", "moved", "smallest_intersection", "exposed",
		"most_exposed", "notes", "afresh", "exposed_pages", "site", "page_count", "download_count", "shell_resources", "shell_bytes",
		"visit_bytes", "visit_cost", "blocked_origins", "wait_us", "admits",
	).and(convert(deploys.request(), input).only(deployOptions...)).and(attributes{
		"tenant_id":     ownerAttribute,
		"service_id":    required(anID, "The service.").fixed(),
		"source":        sourceAttribute,
		"upload_sha256": corpus.attributes.get("upload_sha256"),
	}).with(map[string]traits{
		"min_size": {defersToAPI: true}, "objective": {defersToAPI: true},
		"allowed_origins": {defersToAPI: true, isSet: true, spelling: anOrigin},
	}),
	imported:    noSource,
	needsTenant: always,
	isStale: func(prior, planned object) (bool, error) {
		return sourceIsStale(prior, planned, prior["corpus_digest"],
			"service_id", "min_size", "objective", "finish", "allowed_origins")
	},
	create: runDeploy,
	read:   readDeploy,
	update: func(ctx context.Context, c *api.Client, prior, planned object) (object, error) {
		if planned["id"] != unknown {
			return prior, nil
		}
		return runDeploy(ctx, c, planned)
	},
	delete: func(context.Context, *api.Client, object) error { return nil },
}

func runDeploy(ctx context.Context, c *api.Client, planned object) (object, error) {
	c = c.For(planned.text("tenant_id"))
	job, err := uploadCorpus(ctx, c, nil, object{"source": planned["source"], "name": planned["service_id"]})
	uploaded, err := corpora.await(ctx, c, job, err)
	if uploaded == nil {
		return nil, err
	}
	body := planned.pick(deployOptions...)
	body["corpus_id"] = uploaded["id"]
	err = c.Post(ctx, string(deploys), body, &job)
	made, err := deploys.await(ctx, c, job, err)
	if made["corpus_id"] != uploaded["id"] {
		// The deploy failed, or found this content already stored. Either way nothing uses the upload.
		ctx, cancel := afterwards(ctx)
		defer cancel()
		_ = corpora.delete(ctx, c, uploaded)
	}
	if err == nil {
		err = c.RollOut(ctx, planned.text("service_id"))
	}
	if err != nil {
		// The state stays as it was, so the next apply asks again. The API does not deploy twice.
		return nil, err
	}
	made["upload_sha256"] = uploaded["upload_sha256"]
	return made, nil
}

// readDeploy counts a deploy as gone once neither its schedule set nor a re-timed copy is in force.
func readDeploy(ctx context.Context, c *api.Client, prior object) (object, error) {
	found, err := deploys.read(ctx, c, prior)
	if err != nil {
		return nil, err
	}
	served, err := services.get(ctx, c, found.text("service_id"))
	if err != nil || served["schedule_set_id"] == nil {
		return nil, err
	}
	if served.differs(found, "schedule_set_id") {
		inForce, err := scheduleSets.get(ctx, c, served.text("schedule_set_id"))
		if err != nil || inForce["retimed_from_id"] != found["schedule_set_id"] {
			return nil, err
		}
	}
	// A request that changes nothing gets an earlier deploy, whose flags may not be those configured.
	delete(found, "finish")
	delete(found, "force")
	return found, nil
}

// retimedCopies names the sets that timing made from those of past deploys, as those deploys would.
func retimedCopies(sets, history []object) (copies []object) {
	for _, set := range sets {
		original := set["retimed_from_id"]
		if original != nil && slices.ContainsFunc(history, func(past object) bool { return past["schedule_set_id"] == original }) {
			copies = append(copies, object{"schedule_set_id": set["id"]})
		}
	}
	return copies
}

// deleteWithDeploys deletes a service, and then whatever its deploys stored that nothing else uses.
func deleteWithDeploys(ctx context.Context, c *api.Client, service object) error {
	history, err := api.List[object](ctx, c, string(deploys), url.Values{"service_id": {service.text("id")}})
	if err != nil {
		return err
	}
	sets, err := api.List[object](ctx, c.For(service.text("tenant_id")), string(scheduleSets), nil)
	if err != nil {
		return err
	}
	if err := services.delete(ctx, c, service); err != nil {
		return err
	}
	history = append(history, retimedCopies(sets, history)...)
	for _, stored := range []struct {
		in    collection
		field string
	}{{scheduleSets, "schedule_set_id"}, {clusterings, "clustering_id"}, {corpora, "corpus_id"}} {
		for _, past := range history {
			if id := past.text(stored.field); id != "" {
				if err := c.Delete(ctx, stored.in.at(id)); err != nil && !api.Is(err, "in_use") {
					return err
				}
			}
		}
	}
	return nil
}
