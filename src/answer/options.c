#include "answer/options.h"

#include <string.h>

enum {
	LABEL_KEY_MAX = 253 + 1 + 63
};

int answer_parse_same_topology(const char *value, void *options, struct err *err)
{
	size_t len = strspn(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./");

	if (!len || value[len] || len > LABEL_KEY_MAX)
		return err_set(err, EINVAL,
		               "give the key of a node label, such as topology.kubernetes.io/zone");
	((struct answer_options *)options)->same_topology = value;
	return 0;
}

static struct advice_options *advice_of(void *options)
{
	return &((struct answer_options *)options)->advice;
}

static int parse_switch(const char *value, bool *ret, struct err *err)
{
	*ret = strcmp(value, "true") == 0;
	return *ret || strcmp(value, "false") == 0 ? 0 : err_set(err, EINVAL, "give true or false");
}

static int parse_preempt(const char *value, void *options, struct err *err)
{
	return parse_switch(value, &advice_of(options)->preempt, err);
}

static int parse_advise(const char *value, void *options, struct err *err)
{
	return parse_switch(value, &advice_of(options)->advise, err);
}

static int parse_add_nodes(const char *value, void *options, struct err *err)
{
	return advice_parse_add_nodes(value, advice_of(options), err);
}

static int parse_drain(const char *value, void *options, struct err *err)
{
	return advice_parse_drain(value, advice_of(options), err);
}

const struct answer_option answer_option_table[] = {
	{ "same-topology", "KEY", SAME_TOPOLOGY_HELP, answer_parse_same_topology },
	{ "preempt", NULL, "Count with preemption, and name the victims", parse_preempt },
	{ "add-nodes", "NODES=N[@CLUSTER]", "Suppose N more nodes like these; may be repeated",
	  parse_add_nodes },
	{ "drain", "NODES[@CLUSTER]",
	  "Suppose that these are drained: names, or a label selector; may be repeated", parse_drain },
	{ "advise", NULL, "Where it does not fit, say what would make room", parse_advise },
	{ 0 },
};

void answer_options_free(struct answer_options *options)
{
	advice_options_free(&options->advice);
	*options = (struct answer_options){ 0 };
}
