#include "fleet/question.h"

#include "base/buf.h"
#include "base/mem.h"
#include "estimator.pb-c.h"

/* A field of two bytes can decode into a hundred, so the size of the message is not limit enough. */
static void *decoder_alloc(void *ctx, size_t size)
{
	struct question *question = ctx;

	question->decoded_bytes += MAX(size, sizeof(max_align_t));
	if (question->decoded_bytes > QUESTION_MAX_DECODED_BYTES)
		return NULL;
	return arena_array(&question->arena, 1, size);
}

static void decoder_free(void *ctx, void *pointer)
{
	(void)ctx, (void)pointer;
}

/* NULL on failure. */
static void *decode(struct question *question, const ProtobufCMessageDescriptor *type, struct str bytes,
                    struct err *err)
{
	ProtobufCAllocator allocator = { decoder_alloc, decoder_free, question };
	void *message = protobuf_c_message_unpack(type, &allocator, bytes.len, (const uint8_t *)bytes.at);

	if (!message && question->decoded_bytes > QUESTION_MAX_DECODED_BYTES)
		err_set(err, E2BIG, "the message has too many fields");
	else if (!message)
		err_set(err, EINVAL, "malformed message: it is no protobuf %s", type->short_name);
	return message;
}

/* --- Node claims. --- */

static struct selector read_requirements(struct question *question, Pb__Requirement **from, size_t count)
{
	struct selector selector = { ARENA_NEW(&question->arena, struct requirement, count), count };

	for (size_t i = 0; i < count; i++) {
		selector.items[i] = (struct requirement){
			.key = from[i]->key,
			.op = selector_op_from_name(from[i]->op),
			.values = { (const char **)from[i]->values, from[i]->n_values },
		};
		question->rules += 1 + from[i]->n_values;
	}
	return selector;
}

static int read_affinity(struct question *question, const Pb__NodeClaim *claim, struct node_affinity *ret,
                         struct err *err)
{
	struct str bytes = { (const char *)claim->affinity.data, claim->affinity.len };
	const Pb__NodeSelector *from = claim->old_affinity;

	if (bytes.len > 0 && !(from = decode(question, &pb__node_selector__descriptor, bytes, err)))
		return err_wrap(err, "node affinity");
	if (!from)
		return 0;
	*ret = (struct node_affinity){ true, ARENA_NEW(&question->arena, struct node_term, from->n_terms),
		                       from->n_terms };
	for (size_t i = 0; i < from->n_terms; i++) {
		const Pb__Term *term = from->terms[i];

		ret->terms[i].labels = read_requirements(question, term->labels, term->n_labels);
		ret->terms[i].fields = read_requirements(question, term->fields, term->n_fields);
	}
	question->rules += from->n_terms;
	return 0;
}

static struct tolerations read_tolerations(struct question *question, const Pb__NodeClaim *claim)
{
	Pb__Toleration **from = claim->n_tolerations ? claim->tolerations : claim->old_tolerations;
	size_t count = claim->n_tolerations ?: claim->n_old_tolerations;
	struct tolerations all = { ARENA_NEW(&question->arena, struct toleration, count), count };

	for (size_t i = 0; i < count; i++)
		all.items[i] =
			(struct toleration){ from[i]->key, from[i]->op, from[i]->value, from[i]->effect };
	question->rules += count;
	return all;
}

static int read_claim(struct question *question, const Pb__NodeClaim *claim, struct workload *ret,
                      struct err *err)
{
	if (!claim)
		return 0;
	ret->node_selector.count = claim->n_node_selector;
	ret->node_selector.items = ARENA_NEW(&question->arena, struct label, claim->n_node_selector);
	for (size_t i = 0; i < claim->n_node_selector; i++)
		ret->node_selector.items[i] =
			(struct label){ claim->node_selector[i]->key, claim->node_selector[i]->value };
	question->rules += claim->n_node_selector;
	ret->tolerations = read_tolerations(question, claim);
	if (read_affinity(question, claim, &ret->node_affinity, err) < 0)
		return -err->code;
	if (question->rules > QUESTION_MAX_RULES)
		return err_set(err, E2BIG, "the call has more than %d selectors, values and tolerations",
		               QUESTION_MAX_RULES);
	return 0;
}

/* --- Workloads. --- */

/* The scheduler ignores any other name in a pod's requests, "pods" too. */
static bool is_schedulable(struct str name)
{
	return str_is(name, "cpu") || str_is(name, "memory") || str_is(name, "ephemeral-storage") ||
	       str_starts(name, "hugepages-") || str_starts(name, "attachable-volumes-") ||
	       memchr(name.at, '/', name.len);
}

static int read_requests(struct question *question, const Pb__ComponentRequirements *from,
                         struct resources *ret, struct err *err)
{
	Pb__Request **requests = from->n_requests ? from->requests : from->old_requests;
	size_t count = from->n_requests ?: from->n_old_requests;

	if (count > RESOURCES_MAX)
		return err_set(err, E2BIG, "more than %d resources are requested", RESOURCES_MAX);
	for (size_t i = 0; i < count; i++) {
		const Pb__Quantity *quantity = requests[i]->quantity;
		struct resources ignored = { 0 };
		/* An empty Quantity is zero to Kubernetes. */
		const char *text = quantity && quantity->text[0] ? quantity->text : "0";

		if (resources_set_text(&question->arena,
		                       is_schedulable(str_of(requests[i]->name)) ? ret : &ignored,
		                       requests[i]->name, text, err) < 0)
			return err_set(err, EINVAL, "malformed quantity in the request for %s",
			               arena_strdup(&question->arena, err->text));
	}
	return 0;
}

static int read_component(struct question *question, const Pb__Component *from, const char *namespace,
                          struct workload *ret, struct err *err)
{
	const Pb__ComponentRequirements *requirements = from->requirements;

	if (from->replicas < 0)
		return err_set(err, EINVAL, "replicas must not be negative");
	*ret = (struct workload){
		.namespace = namespace, .name = from->name, .wanted = from->replicas, .summed = true
	};
	if (!requirements)
		return 0;
	ret->priority_class = requirements->priority_class[0] ? requirements->priority_class : NULL;
	return read_requests(question, requirements, &ret->resources.overhead, err)
	               ?: read_claim(question, requirements->node_claim, ret, err);
}

static int read_set(struct question *question, Pb__Component **from, size_t count, const char *namespace,
                    struct component_set *ret, struct err *err)
{
	question->components += count;
	if (count > SIMULATION_MAX_COMPONENTS)
		return err_set(err, E2BIG, "a set has more than %d components", SIMULATION_MAX_COMPONENTS);
	if (question->components > QUESTION_MAX_COMPONENTS)
		return err_set(err, E2BIG, "the call has more than %d components", QUESTION_MAX_COMPONENTS);
	*ret = (struct component_set){ ARENA_NEW(&question->arena, struct workload, count), count };
	for (size_t i = 0; i < count; i++)
		if (read_component(question, from[i], namespace, &ret->components[i], err) < 0)
			return from[i]->name[0] ? err_wrap(err, "component %.100s", from[i]->name)
			                        : -err->code;
	return 0;
}

static int read_assumed(struct question *question, Pb__AssumedWorkload **from, size_t count, struct err *err)
{
	question->assumed = ARENA_NEW(&question->arena, struct component_set, count);
	for (size_t i = 0; i < count; i++)
		if (from[i]->n_components > 0 &&
		    read_set(question, from[i]->components, from[i]->n_components, from[i]->namespace_,
		             &question->assumed[question->assumed_count++], err) < 0)
			return err_wrap(err, "assumed workload %zu", i);
	return 0;
}

/* --- The three requests. --- */

int question_read_replicas(struct question *question, struct str message, struct err *err)
{
	const Pb__MaxAvailableReplicasRequest *request =
		decode(question, &pb__max_available_replicas_request__descriptor, message, err);
	Pb__ReplicaRequirements none = PB__REPLICA_REQUIREMENTS__INIT;

	if (!request)
		return -err->code;
	const Pb__ReplicaRequirements *from = request->requirements ?: &none;
	Pb__ComponentRequirements requirements = {
		.node_claim = from->node_claim,
		.n_old_requests = from->n_old_requests,
		.old_requests = from->old_requests,
		.n_requests = from->n_requests,
		.requests = from->requests,
		.priority_class = from->priority_class,
	};
	Pb__Component *replica = &(Pb__Component){ .name = "", .requirements = &requirements, .replicas = 1 };

	question->cluster = request->cluster;
	return read_set(question, &replica, 1, from->namespace_, &question->set, err)
	               ?: read_assumed(question, request->assumed, request->n_assumed, err);
}

int question_read_sets(struct question *question, struct str message, struct err *err)
{
	const Pb__MaxAvailableComponentSetsRequest *request =
		decode(question, &pb__max_available_component_sets_request__descriptor, message, err);

	if (!request)
		return -err->code;
	question->cluster = request->cluster;
	return read_set(question, request->components, request->n_components, request->namespace_,
	                &question->set, err)
	               ?: read_assumed(question, request->assumed, request->n_assumed, err);
}

int question_read_unschedulable(struct question *question, struct str message, struct err *err)
{
	const Pb__UnschedulableReplicasRequest *request =
		decode(question, &pb__unschedulable_replicas_request__descriptor, message, err);

	if (!request)
		return -err->code;
	if (!request->resource)
		return err_set(err, EINVAL, "the request names no workload");
	question->cluster = request->cluster;
	question->api_version = request->resource->api_version;
	question->kind = request->resource->kind;
	question->namespace = request->resource->namespace_;
	question->name = request->resource->name;
	question->threshold_ns = MAX(request->threshold_ns, 0);
	return 0;
}

void question_answer(int32_t count, struct buf *reply)
{
	Pb__Count answer = PB__COUNT__INIT;
	uint8_t bytes[16]; /* a tag and a varint */

	answer.count = count;
	buf_add(reply, bytes, pb__count__pack(&answer, bytes));
}
