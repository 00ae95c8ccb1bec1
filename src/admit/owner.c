#include "admit/owner.h"

#include <stdio.h>

#include "admit/names.h"

static bool is_name(struct str text, size_t max_len)
{
	return text.len && text.len <= max_len &&
	       strspn(text.at, "abcdefghijklmnopqrstuvwxyz0123456789-") == text.len;
}

bool is_uid(struct str text)
{
	return is_name(text, UID_SIZE - 1);
}

static struct jv controller_of(struct jv pod)
{
	struct jv reference;

	JV_EACH (reference, jv_path(pod, "metadata.ownerReferences"))
		if (jv_true(jv_get(reference, "controller")))
			return reference;
	return (struct jv){ 0 };
}

static bool is_kind(struct jv reference, const char *api_version, const char *kind)
{
	return str_is(jv_str(jv_get(reference, "kind")), kind) &&
	       str_is(jv_str(jv_get(reference, "apiVersion")), api_version);
}

struct owner owner_of(struct jv pod, const char *namespace)
{
	struct str said = jv_str(jv_get(jv_path(pod, "metadata.annotations"), REPLACEABLE_KEY));
	struct jv controller = controller_of(pod);
	struct str uid = jv_str(jv_get(controller, "uid"));
	struct owner owner = { 0 };

	/* A pod's author can write any text as the UID. */
	if (!is_uid(uid) || !is_name(str_of(namespace), 63))
		return owner;
	snprintf(owner.key, sizeof(owner.key), "%s.%s", namespace, uid.at);
	owner.unprotected_job = !said.len && is_kind(controller, "batch/v1", "Job");
	owner.replaces = said.len ? str_is(said, "true")
	                          : is_kind(controller, "apps/v1", "ReplicaSet") ||
	                                    is_kind(controller, "apps/v1", "StatefulSet") ||
	                                    is_kind(controller, "v1", "ReplicationController");
	return owner;
}
