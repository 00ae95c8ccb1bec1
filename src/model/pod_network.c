#include "model/pod_network.h"

#include "base/mem.h"
#include "model/amount.h"

#define ANNOTATION "koordinator.sh/networkQOS"

enum {
	ANNOTATION_MAX_BYTES = 1024
};

static int read_limit(struct jv limits, const char *key, int64_t *out, struct err *err)
{
	struct jv value = jv_get(limits, key);
	struct quantity limit = { 0 };

	if (jv_present(value) && (quantity_from_jv(value, &limit, err) < 0 || limit.nano < 0))
		return err_set(err, EINVAL, "%s must be bits a second, such as \"50M\"", key);
	*out = limit.nano ? quantity_ceil(limit) : NO_LIMIT;
	return 0;
}

static int read_limits(struct str text, struct pod_network *out, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv limits;

	if (text.len > ANNOTATION_MAX_BYTES)
		return err_set(err, EFBIG, "it is longer than %d bytes", ANNOTATION_MAX_BYTES);
	if (jv_parse(parser, text, &limits, err) < 0 || jv_type(limits) != JV_OBJECT)
		return err_set(err, EINVAL, "it is not a JSON object");
	if (read_limit(limits, "egressLimit", &out->egress_limit_bps, err) < 0)
		return -err->code;
	return read_limit(limits, "ingressLimit", &out->ingress_limit_bps, err);
}

void pod_network_parse(struct jv object, struct pod_network *out)
{
	struct str text = jv_str(jv_get(jv_path(object, "metadata.annotations"), ANNOTATION));
	struct pod_network plain = { jv_true(jv_path(object, "spec.hostNetwork")), NO_LIMIT, NO_LIMIT };
	struct err err;

	*out = plain;
	if (text.len && read_limits(text, out, &err) < 0) {
		*out = plain;
		out->problem = xasprintf("the annotation " ANNOTATION " is ignored: %s", err.text);
	}
}

void pod_network_clear(struct pod_network *network)
{
	free(TAKE(network->problem));
}
