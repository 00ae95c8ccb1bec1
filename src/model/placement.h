/* What a pod demands of the pods around it: host ports, pod affinity and topology spread. */
#pragma once

#include <stdint.h>

#include "model/selector.h"

#define HOST_IP_ANY "0.0.0.0"

struct host_port {
	const char *protocol, *ip;
	int port;
};

struct host_ports {
	struct host_port *items;
	size_t count;
};

/* One required term of pod affinity or anti-affinity. */
struct pod_term {
	const char *topology_key;
	struct selector pods;
	/* With neither of these, the term is about its own pod's namespace. */
	struct strings namespaces;
	struct selector namespace_selector;
};

struct pod_terms {
	struct pod_term *items;
	size_t count;
};

/* One topology spread constraint with whenUnsatisfiable: DoNotSchedule. */
struct spread {
	const char *topology_key;
	struct selector pods;
	int64_t max_skew, min_domains;
	bool honor_affinity, honor_taints;
};

struct spreads {
	struct spread *items;
	size_t count;
};

/* The ports that a pod with this spec holds for as long as it runs. */
int host_ports_parse(struct arena *arena, struct jv spec, struct host_ports *ret, struct err *err);

/*
 * Reads spec.affinity.key, for "podAffinity" or "podAntiAffinity". A template's matchLabelKeys are
 * resolved against `labels`; pass NULL for a stored pod, where the API server has done that.
 */
int pod_terms_parse(struct arena *arena, struct jv spec, const char *key, const struct labels *labels,
                    struct pod_terms *ret, struct err *err);
/* Whether a term of a pod in `own_namespace` is about pods in `namespace`. */
bool pod_term_covers(const struct pod_term *term, const char *own_namespace, const char *namespace,
                     const struct labels *namespace_labels);

int spreads_parse(struct arena *arena, struct jv spec, const struct labels *labels, struct spreads *ret,
                  struct err *err);
