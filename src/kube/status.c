#include "kube/status.h"

#include "base/mem.h"
#include "kube/wire.h"

#define MAX_QUOTED_BYTES 400

static int errno_of(int http_status)
{
	switch (http_status) {
	case 400:
	case 422:
		return EINVAL;
	case 401:
	case 403:
		return EACCES;
	case 404:
		return ENOENT;
	case 409:
		return EEXIST;
	case 410:
		return ESTALE;
	case 429:
		return EAGAIN;
	default:
		return EREMOTEIO;
	}
}

/* The start of a message, cut between characters. */
static struct str excerpt(struct str text)
{
	if (text.len > MAX_QUOTED_BYTES)
		for (text.len = MAX_QUOTED_BYTES; text.len > 0 && (text.at[text.len] & 0xc0) == 0x80;)
			text.len--;
	return text;
}

static void set_message(int http_status, struct str message, struct kube_status *out)
{
	if (message.len > 0)
		err_set(&out->err, errno_of(http_status), "%.*s (HTTP %d)", STR_ARG(excerpt(message)),
		        http_status);
	else
		err_set(&out->err, errno_of(http_status), "HTTP %d", http_status);
}

void kube_status_read(int http_status, struct jv object, struct kube_status *out)
{
	int64_t retry_after_s = jv_int(jv_path(object, "details.retryAfterSeconds"), 0);

	str_copy(out->reason, sizeof(out->reason), jv_str(jv_get(object, "reason")));
	out->retry_after_s = (int)CLAMP(retry_after_s, 0, KUBE_MAX_RETRY_AFTER_S);
	set_message(http_status, jv_str(jv_get(object, "message")), out);
}

static bool is_plain_line(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.at[i] < ' ' || text.at[i] > '~' || text.at[i] == '<')
			return false;
	return true;
}

void kube_status_parse(int http_status, struct str body, struct kube_status *out)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv object = { 0 };
	AUTO_BUF struct buf decoded = BUF(PTRDIFF_MAX);
	struct str message;

	if (wire_unwrap(body, &message) && wire_to_json(message, SHAPE_STATUS, &decoded, &out->err) == 0)
		body = buf_str(&decoded);

	bool is_json = jv_parse(parser, body, &object, &out->err) >= 0;

	kube_status_read(http_status, is_json ? object : (struct jv){ 0 }, out);
	/* Kubelets and load balancers answer in words; a page of HTML would help nobody. */
	if (!is_json && is_plain_line(str_trim(body)))
		set_message(http_status, str_trim(body), out);
}
