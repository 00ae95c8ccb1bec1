#include "net/grpc_client.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include "base/clock.h"
#include "base/mem.h"

struct answer {
	struct buf frame;
	int64_t status; /* -1 until the server names one */
	struct err *err;
};

static size_t on_body(char *bytes, size_t size, size_t count, void *arg)
{
	struct answer *answer = arg;

	return buf_add(&answer->frame, bytes, size * count) ? size * count : 0;
}

/* Trailers come this way too. */
static size_t on_header(char *bytes, size_t size, size_t count, void *arg)
{
	struct str line = { bytes, size * count };
	struct answer *answer = arg;

	if (str_skip(&line, "grpc-status:")) {
		str_to_int(str_trim(line), &answer->status);
	} else if (str_skip(&line, "grpc-message:") && (line = str_trim(line)).len) {
		char *text = curl_easy_unescape(NULL, line.at, (int)line.len, NULL);

		err_set(answer->err, EREMOTEIO, "%s", text ?: "");
		curl_free(text);
	}
	return size * count;
}

static int on_progress(void *cancelled, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	(void)a, (void)b, (void)c, (void)d;
	return atomic_load((const atomic_bool *)cancelled);
}

static CURLcode transfer(const struct grpc_call *call, struct str frame, struct answer *answer)
{
	AUTO_FREE char *url = xasprintf("http://localhost%s", call->method);
	struct curl_slist *headers =
		curl_slist_append(curl_slist_append(NULL, "Content-Type: application/grpc"), "TE: trailers");
	long timeout_ms = (call->deadline_ns - clock_mono_ns()) / NS_PER_MS;
	CURL *curl = curl_easy_init();

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, MAX(timeout_ms, 1L));
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, frame.at);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)frame.len);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, answer);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call->cancelled);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	/* Without the socket, the call would go to port 80. */
	CURLcode result =
		curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, call->socket) ?: curl_easy_perform(curl);
	curl_easy_cleanup(curl);
	curl_slist_free_all(headers);
	return result;
}

static void put_prefix(char prefix[GRPC_PREFIX_BYTES], size_t message_len)
{
	uint32_t len = htonl(message_len);

	prefix[0] = 0;
	memcpy(prefix + 1, &len, sizeof(len));
}

static int read_answer(const struct answer *answer, struct buf *reply)
{
	const struct buf *frame = &answer->frame;
	char expected[GRPC_PREFIX_BYTES];

	if (answer->status > 0)
		return (int)MIN(answer->status, INT16_MAX);
	put_prefix(expected, frame->len - GRPC_PREFIX_BYTES);
	if (answer->status == 0 && frame->len >= GRPC_PREFIX_BYTES &&
	    memcmp(frame->at, expected, sizeof(expected)) == 0 &&
	    buf_add(reply, frame->at + GRPC_PREFIX_BYTES, frame->len - GRPC_PREFIX_BYTES))
		return GRPC_OK;
	err_set(answer->err, EPROTO, "the answer is not one plain gRPC message");
	return GRPC_INTERNAL;
}

int grpc_call_unix(const struct grpc_call *call, struct buf *reply, struct err *err)
{
	AUTO_BUF struct buf frame = BUF(GRPC_PREFIX_BYTES + GRPC_MAX_MESSAGE_BYTES);
	struct answer answer = { BUF(frame.limit), -1, err };
	char prefix[GRPC_PREFIX_BYTES];
	int status;

	*err = (struct err){ 0 };
	put_prefix(prefix, call->message.len);
	buf_add(&frame, prefix, sizeof(prefix));
	buf_add(&frame, call->message.at, call->message.len);

	CURLcode result = transfer(call, buf_str(&frame), &answer);
	if (result == CURLE_OK || answer.status > 0) {
		status = read_answer(&answer, reply);
	} else if (answer.frame.overflowed) {
		err_set(err, E2BIG, "%s: the answer is over %d bytes", call->socket, GRPC_MAX_MESSAGE_BYTES);
		status = GRPC_RESOURCE_EXHAUSTED;
	} else {
		err_set(err, EIO, "%s: %s", call->socket, curl_easy_strerror(result));
		status = result == CURLE_OPERATION_TIMEDOUT ? GRPC_DEADLINE_EXCEEDED : GRPC_UNAVAILABLE;
	}
	buf_free(&answer.frame);
	return status;
}
