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

const struct answer_option answer_option_table[] = {
	{ "same-topology", "KEY", SAME_TOPOLOGY_HELP, answer_parse_same_topology },
	{ 0 },
};

void answer_options_free(struct answer_options *options)
{
	*options = (struct answer_options){ 0 };
}
