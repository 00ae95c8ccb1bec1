#include "savings/prometheus.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "base/mem.h"
#include "base/timestamp.h"
#include "kube/client.h"

#define ANSWER_MAX_BYTES (256 << 20)
#define TOKEN_MAX_BYTES (64 << 10)
#define CONNECT_TIMEOUT_S 15L

struct prometheus {
	CURL *curl;
	struct curl_slist *headers;
	char *base, *name;
	struct buf body;
	struct jv_parser *parser;
	char error[CURL_ERROR_SIZE];
};

/* The caller frees it. "" if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart part)
{
	char *text = NULL;

	curl_url_get(url, part, &text, 0);
	char *copy = xstrdup(text ?: "");
	curl_free(text);
	return copy;
}

static void url_drop(CURLU **url)
{
	curl_url_cleanup(*url);
}

/* People paste what their browser or a data source shows, so the name of a page or of the API is dropped. */
static char *base_of(CURLU *url)
{
	AUTO_FREE char *whole = url_part(url, CURLUPART_URL);
	struct str base = str_of(whole);

	while (str_chop(&base, "/"))
		continue;
	str_chop(&base, "/graph");
	str_chop(&base, "/query");
	str_chop(&base, "/api/v1");
	return str_dup(base);
}

static int set_url(struct prometheus *prometheus, const char *typed, struct err *err)
{
	__attribute__((cleanup(url_drop))) CURLU *url = curl_url();
	AUTO_FREE char *text =
		xasprintf("%s%.*s", strstr(typed, "://") ? "" : "http://", STR_ARG(str_trim(str_of(typed))));
	CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
	AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME), *host = url_part(url, CURLUPART_HOST);

	/* The text may hold a password, so it is not repeated. */
	if (code != CURLUE_OK || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
		return err_set(err, EINVAL,
		               "the address of Prometheus is not a URL such as http://localhost:9090");
	curl_url_set(url, CURLUPART_QUERY, NULL, 0);
	curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
	prometheus->base = base_of(url);
	curl_url_set(url, CURLUPART_USER, NULL, 0);
	curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
	prometheus->name = base_of(url);
	/* $http_proxy does not lead to a forwarded port. */
	if (strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 || strcmp(host, "[::1]") == 0)
		curl_easy_setopt(prometheus->curl, CURLOPT_NOPROXY, "*");
	return 0;
}

static bool is_ascii_from(struct str text, char lowest)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.at[i] < lowest || text.at[i] > '~')
			return false;
	return text.len > 0;
}

static int add_header(struct prometheus *prometheus, const char *line, struct err *err)
{
	struct str value = str_of(line), name = { 0 };

	str_next(&value, ':', &name);
	if (!is_ascii_from(name, '!') || !is_ascii_from(str_trim(value), ' ') || strpbrk(line, "\r\n"))
		return err_set(err, EINVAL, "a header must be \"Name: value\", on one line");
	prometheus->headers = curl_slist_append(prometheus->headers, line);
	return 0;
}

static int add_token(struct prometheus *prometheus, const char *path, struct err *err)
{
	AUTO_BUF struct buf contents = BUF(TOKEN_MAX_BYTES);

	if (file_read(AT_FDCWD, path, &contents, err) < 0)
		return -err->code;
	struct str token = buf_str(&contents);
	str_skip(&token, "\xef\xbb\xbf");
	token = str_trim(token);
	str_skip(&token, "Bearer ");
	if (!is_ascii_from(token, '!'))
		return err_set(err, EINVAL, "%s must hold only a token, on one line, in UTF-8", path);
	AUTO_FREE char *header = xasprintf("Authorization: Bearer %.*s", STR_ARG(token));
	return add_header(prometheus, header, err);
}

static size_t collect(char *data, size_t size, size_t count, void *body)
{
	return buf_add(body, data, size * count) ? size * count : 0;
}

int prometheus_open(const struct prometheus_options *options, struct prometheus **out, struct err *err)
{
	AUTO_PROMETHEUS struct prometheus *prometheus = xcalloc(1, sizeof(*prometheus));
	CURL *curl = prometheus->curl = curl_easy_init();

	prometheus->body = BUF(ANSWER_MAX_BYTES);
	prometheus->parser = jv_parser_new();
	if (set_url(prometheus, options->url, err) < 0 ||
	    (options->token_file && add_token(prometheus, options->token_file, err) < 0))
		return -err->code;
	for (size_t i = 0; i < options->header_count; i++)
		if (add_header(prometheus, options->headers[i], err) < 0)
			return -err->code;
	if (options->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, prometheus->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "gleaner/" GLEANER_VERSION);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(options->timeout_ns / NS_PER_MS, 1));
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, prometheus->error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &prometheus->body);
	*out = TAKE(prometheus);
	return 0;
}

void prometheus_drop(struct prometheus **prometheus)
{
	struct prometheus *self = TAKE(*prometheus);

	if (!self)
		return;
	curl_easy_cleanup(self->curl);
	curl_slist_free_all(self->headers);
	jv_parser_free(self->parser);
	buf_free(&self->body);
	free(self->base);
	free(self->name);
	free(self);
}

const char *prometheus_name(const struct prometheus *prometheus)
{
	return prometheus->name;
}

/* A redirect is not followed, since it would take the headers to another server. */
static int refusal(const struct prometheus *prometheus, long status, struct jv answer, struct err *err)
{
	const char *why = jv_cstr(jv_get(answer, "error"));

	if (status == 401 || status == 403)
		return err_set(err, EACCES,
		               "%s refuses these credentials (HTTP %ld); see --prometheus-token-file",
		               prometheus->name, status);
	if (why[0])
		return err_set(err, EREMOTEIO, "%s: %s (HTTP %ld)", prometheus->name, why, status);
	if (status >= 429)
		return err_set(err, EREMOTEIO, "%s answered HTTP %ld", prometheus->name, status);
	return err_set(
		err, EBADMSG,
		"%s/api/v1/query did not answer as Prometheus does (HTTP %ld): does the URL lack a path "
		"prefix, or lead to a login page?",
		prometheus->name, status);
}

int prometheus_query(struct prometheus *prometheus, const char *query, int64_t at_unix_s,
                     struct prometheus_answer *out, struct err *err)
{
	AUTO_BUF struct buf url = BUF(SIZE_MAX / 2);
	struct jv answer = { 0 };
	long status = 0;

	buf_printf(&url, "%s/api/v1/query?time=%" PRId64 "&query=", prometheus->base, at_unix_s);
	kube_escape(&url, query);
	buf_clear(&prometheus->body);
	curl_easy_setopt(prometheus->curl, CURLOPT_URL, buf_cstr(&url));
	CURLcode code = curl_easy_perform(prometheus->curl);
	if (prometheus->body.overflowed)
		return err_set(err, EFBIG, "the answer of %s is over %d MiB", prometheus->name,
		               ANSWER_MAX_BYTES >> 20);
	if (code != CURLE_OK)
		return err_set(err, ECONNABORTED, "no answer from %s: %s", prometheus->name,
		               prometheus->error[0] ? prometheus->error : curl_easy_strerror(code));
	curl_easy_getinfo(prometheus->curl, CURLINFO_RESPONSE_CODE, &status);
	if (jv_parse(prometheus->parser, buf_str(&prometheus->body), &answer, err) < 0)
		answer = (struct jv){ 0 };
	if (status != 200 || !str_is(jv_str(jv_path(answer, "data.resultType")), "vector"))
		return refusal(prometheus, status, answer, err);
	*out = (struct prometheus_answer){ jv_path(answer, "data.result"), jv_get(answer, "warnings") };
	return 0;
}

double prometheus_value(struct jv sample)
{
	struct jv item, last = { 0 };
	double value;

	JV_EACH (item, jv_get(sample, "value"))
		last = item;
	return str_to_double(jv_str(last), &value) ? value : NAN;
}
