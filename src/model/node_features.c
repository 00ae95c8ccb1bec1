#include "model/node_features.h"

#include "model/known_fields.h"

static void add(struct arena *arena, struct strings *features, const char *name)
{
	if (!strings_contain(features, name))
		*ARENA_PUSH(arena, features->items, features->count) = name;
}

static void add_for_container(struct arena *arena, struct jv container, struct strings *features,
                              struct strings *unknown)
{
	struct jv rule, mount;

	JV_EACH (rule, jv_get(container, "restartPolicyRules")) {
		struct str action = jv_str(jv_get(rule, "action"));

		if (str_is(action, "RestartAllContainers"))
			add(arena, features, "RestartAllContainersOnContainerExits");
		else if (!str_is(action, "Restart"))
			unknown_value(arena, "restartPolicyRules[].action", action.at, unknown);
	}
	JV_EACH (mount, jv_get(container, "volumeMounts"))
		if (jv_len(jv_get(mount, "bindMountOptions")))
			add(arena, features, "VolumeBindMountOptions");
}

void node_features_needed(struct arena *arena, struct jv spec, struct strings *features,
                          struct strings *unknown)
{
	struct jv host_users = jv_get(spec, "hostUsers"), container;

	if (jv_true(jv_get(spec, "hostNetwork")) && jv_present(host_users) && !jv_true(host_users))
		add(arena, features, "UserNamespacesHostNetworkSupport");
	JV_EACH (container, jv_get(spec, "initContainers"))
		add_for_container(arena, container, features, unknown);
	JV_EACH (container, jv_get(spec, "containers"))
		add_for_container(arena, container, features, unknown);
}
