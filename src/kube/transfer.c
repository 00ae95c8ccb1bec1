#include "kube/transfer.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#define CONNECT_TIMEOUT_S 15L
#define KEEPALIVE_S 15L
/* Gives up a peer that acknowledges nothing, where TCP alone would take a quarter of an hour. */
#define UNACKNOWLEDGED_MS 45000
#define BULK_BUFFER_BYTES (128L << 10)
#define UPLOAD_BUFFER_BYTES (16L << 10)

static void add_header(struct kube_transfer *transfer, const char *name, const char *value)
{
	AUTO_FREE char *line = xasprintf("%s%s", name, value);

	transfer->headers = curl_slist_append(transfer->headers, line);
	if (!transfer->headers)
		abort();
}

static int tune_socket(void *arg, curl_socket_t fd, curlsocktype purpose)
{
	const int timeout_ms = UNACKNOWLEDGED_MS;

	(void)arg, (void)purpose;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof(timeout_ms));
	return CURL_SOCKOPT_OK;
}

static void set_pem(CURL *curl, const struct kube_pem *pem, CURLoption file_option, CURLoption text_option)
{
	curl_easy_setopt(curl, file_option, pem->file);
	if (pem->text) {
		struct curl_blob blob = { pem->text, strlen(pem->text), CURL_BLOB_COPY };
		curl_easy_setopt(curl, text_option, &blob);
	}
}

/* With a CA of the cluster's own, the system's are neither trusted nor loaded. */
static void set_trust(CURL *curl, const struct kube_pem *ca, bool insecure)
{
	if (ca->file || ca->text || insecure) {
		set_pem(curl, ca, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, insecure ? 0L : 1L);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, insecure ? 0L : 2L);
	curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	/* Either cache would outlive a rotated file. */
	curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, 0L);
	curl_easy_setopt(curl, CURLOPT_SSL_SESSIONID_CACHE, 0L);
}

static void aim_at_api_server(struct kube_transfer *transfer, const struct kube_endpoint *endpoint)
{
	CURL *curl = transfer->curl;

	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, endpoint->tls ? "https" : "http");
	curl_easy_setopt(curl, CURLOPT_PIPEWAIT, (long)endpoint->tls);
	set_trust(curl, &endpoint->ca, endpoint->insecure);
	if (endpoint->connect_to) {
		transfer->connect_to = curl_slist_append(NULL, endpoint->connect_to);
		curl_easy_setopt(curl, CURLOPT_CONNECT_TO, transfer->connect_to);
		add_header(transfer, endpoint->host_header, "");
	}
	/* As in kubectl: proxy-url beats NO_PROXY, and the environment's proxy is not for loopback. */
	if (endpoint->proxy || endpoint->loopback) {
		curl_easy_setopt(curl, CURLOPT_PROXY, endpoint->proxy ?: "");
		curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
	}
	VEC_EACH (header, &endpoint->impersonation)
		add_header(transfer, *header, "");
}

static void aim_elsewhere(CURL *curl, const struct kube_endpoint *endpoint,
                          const struct kube_request *request)
{
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https");
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, request->server_pinned_key);
	set_trust(curl, &endpoint->ca, request->server_pinned_key != NULL);
}

static void set_credentials(struct kube_transfer *transfer, const struct kube_endpoint *endpoint)
{
	set_pem(transfer->curl, &endpoint->certificate, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB);
	set_pem(transfer->curl, &endpoint->key, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB);
	if (endpoint->token)
		add_header(transfer, "Authorization: Bearer ", endpoint->token);
	if (endpoint->username) {
		curl_easy_setopt(transfer->curl, CURLOPT_USERNAME, endpoint->username);
		curl_easy_setopt(transfer->curl, CURLOPT_PASSWORD, endpoint->password);
	}
}

static void set_message(struct kube_transfer *transfer, const struct kube_request *request)
{
	CURL *curl = transfer->curl;

	curl_easy_setopt(curl, CURLOPT_USERAGENT, "gleaner/" GLEANER_VERSION);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
	if (request->bulk) {
		curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
		curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, BULK_BUFFER_BYTES);
	}
	add_header(transfer, "Accept: ", request->accept ?: KUBE_JSON);
	if (request->body) {
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_len);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
		curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, UPLOAD_BUFFER_BYTES);
		add_header(transfer, "Content-Type: ", request->content_type ?: KUBE_JSON);
		add_header(transfer, "Expect:", "");
	}
}

void kube_transfer_open(struct kube_transfer *transfer, const struct kube_endpoint *endpoint,
                        const struct kube_request *request)
{
	AUTO_FREE char *url = xasprintf("%s%s", request->server ?: endpoint->url, request->path);
	CURL *curl = curl_easy_init();

	if (!curl)
		abort();
	*transfer = (struct kube_transfer){ .curl = curl };
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->error);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	/* Otherwise giving up a transfer waits for its name lookup, and the loop with it. */
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, tune_socket);
	curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	if (request->server)
		aim_elsewhere(curl, endpoint, request);
	else
		aim_at_api_server(transfer, endpoint);
	set_credentials(transfer, endpoint);
	set_message(transfer, request);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
}

void kube_transfer_close(struct kube_transfer *transfer)
{
	curl_easy_cleanup(TAKE(transfer->curl));
	curl_slist_free_all(TAKE(transfer->headers));
	curl_slist_free_all(TAKE(transfer->connect_to));
}

int kube_transfer_failure(const struct kube_transfer *transfer, CURLcode result, struct err *err)
{
	long os_error = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &os_error);
	if (result == CURLE_COULDNT_CONNECT && os_error)
		return err_set(err, ECONNABORTED, "cannot connect: %s", strerror((int)os_error));
	return err_set(err, result == CURLE_OPERATION_TIMEDOUT ? ETIMEDOUT : ECONNABORTED, "%s",
	               *transfer->error ? transfer->error : curl_easy_strerror(result));
}
