/* Knative's Service: the pods that a new revision starts with, each with a queue-proxy. */
#include "base/mem.h"
#include "jobs/operators.h"
#include "model/field.h"
#include "model/quantity.h"

#define PROXY "queue.sidecar.serving.knative.dev/"

/* What a percentage of the main container's amount is kept within, in thousandths. */
static const struct {
	const char *section, *resource;
	int64_t least, most;
} proxy_shares[] = {
	{ "requests", "cpu", 25, 100 },
	{ "limits", "cpu", 40, 500 },
	{ "requests", "memory", (50LL << 20) * 1000, (200LL << 20) * 1000 },
	{ "limits", "memory", (200LL << 20) * 1000, (500LL << 20) * 1000 },
};

/* Most annotations have an older spelling too. */
static struct field either(struct field annotations, const char *key, const char *older)
{
	struct field field = at_key(annotations, key);

	return jv_present(field.value) ? field : at_key(annotations, older);
}

static void size_by_share(json_t *proxy, json_t *main, struct field annotation)
{
	struct reading *reading = annotation.reading;
	struct field resources = reading_view(reading, edit_mapping(main, "resources"), "resources");
	double percent;

	if (!str_to_double(str_of(at_scalar(annotation)), &percent))
		return;
	for (size_t i = 0; i < ARRAY_LEN(proxy_shares); i++) {
		struct jv amount =
			jv_get(jv_get(resources.value, proxy_shares[i].section), proxy_shares[i].resource);
		struct quantity quantity;
		struct err err;

		if (!jv_present(amount) || quantity_from_jv(amount, &quantity, &err) < 0 || !quantity.nano)
			continue;

		double share = (double)quantity_milli_ceil(quantity) * percent / 100;
		edit_text(edit_mapping(edit_mapping(proxy, "resources"), proxy_shares[i].section),
		          proxy_shares[i].resource,
		          reading_text(reading, "%lldm",
		                       (long long)CLAMP(share, (double)proxy_shares[i].least,
		                                        (double)proxy_shares[i].most)));
	}
}

void knative_add_proxy(struct draft *draft, struct field annotations)
{
	struct field share = either(annotations, PROXY "resource-percentage", PROXY "resourcePercentage");
	json_t *main = draft_container(draft);

	if (!json_is_object(main))
		return;

	json_t *proxy =
		edit_add_container(draft_spec(draft), "containers", "queue-proxy", (struct asks){ "25m" });
	if (jv_present(share.value))
		size_by_share(proxy, main, share);
	for (const char *const *name = CHOICES("cpu", "memory", "ephemeral-storage"); *name; name++) {
		for (const char *const *bound = CHOICES("request", "limit"); *bound; bound++) {
			const char *key =
				reading_text(annotations.reading, PROXY "%s-resource-%s", *name, *bound);
			const char *amount = at_scalar(at_key(annotations, key));

			if (amount)
				edit_text(edit_mapping(proxy, reading_text(annotations.reading,
				                                           "resources.%ss", *bound)),
				          *name, amount);
		}
	}
}

void knative_read(struct field object)
{
	struct draft draft = draft_of("main", at(object, "spec.template"));
	struct field annotations = at(draft.source, "metadata.annotations");
	int64_t least = at_count_text(
		either(annotations, "autoscaling.knative.dev/min-scale", "autoscaling.knative.dev/minScale"),
		0);
	int64_t initial = at_count_text(either(annotations, "autoscaling.knative.dev/initial-scale",
	                                       "autoscaling.knative.dev/initialScale"),
	                                1);

	refuse_strays(at(object, "spec"));
	/* One that may start with no pod still needs one to answer. */
	draft.count = MAX(1, MAX(least, initial));
	for (const char *const *own = CHOICES("containerConcurrency", "timeoutSeconds",
	                                      "responseStartTimeoutSeconds", "idleTimeoutSeconds");
	     *own; own++)
		json_object_del(draft_spec(&draft), *own);
	knative_add_proxy(&draft, annotations);
	draft_owner(&draft, "serving.knative.dev/configuration", object);
	draft_label(&draft, "serving.knative.dev/service",
	            at_is(object, "kind", "Service") ? name_label(object) : NULL);
	draft_label(&draft, "serving.knative.dev/revision",
	            at_text(draft.source, "metadata.name") ?: LABEL_PER_REVISION);
	draft_label(&draft, "app", at_label(draft.source, "app") ?: LABEL_PER_REVISION);
	draft_label(&draft, "pod-template-hash", LABEL_PER_REVISION);
	draft_finish(&draft);
	reading_makes(object.reading, "deployments.apps", 1);
	reading_makes(object.reading, "replicasets.apps", 1);
	reading_note(object.reading, "Knative may add pods to those that it starts with.");
}
