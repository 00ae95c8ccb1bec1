#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <arpa/inet.h>
#include <event2/event.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/mem.h"
#include "net/http_server.h"
#include "net/listen.h"

#define PATIENCE_NS (30 * NS_PER_S)
#define BIG_BYTES (16 << 20)
#define NEVER_MS 600000

static struct event_base *base;
static struct http_server *server;

static void echo(void *ctx, const struct http_request *request, struct http_response *response)
{
	buf_printf(&response->body, "<%s|%s>", http_query(request, "q") ?: "", request->body);
}

static void big(void *ctx, const struct http_request *request, struct http_response *response)
{
	buf_printf(&response->body, "%*s", BIG_BYTES, "");
}

static struct http_response *deferred;

static void forget(void *ctx)
{
	deferred = NULL;
}

static void later(void *ctx, const struct http_request *request, struct http_response *response)
{
	deferred = response;
	http_defer(response, forget, NULL);
}

static void start(int timeout_ms)
{
	static const struct http_route routes[] = { { "GET", "/echo", echo },
		                                    { "POST", "/post", echo },
		                                    { "GET", "/big", big },
		                                    { "GET", "/later", later } };
	const struct http_server_options options = { "127.0.0.1:0",        routes,
		                                     ARRAY_LEN(routes),    .max_body_bytes = 8,
		                                     .max_connections = 4, .timeout_ms = timeout_ms };
	struct err err;

	signal(SIGPIPE, SIG_IGN);
	base = event_base_new();
	assert_int_equal(http_server_start(base, &options, &server, &err), 0);
}

static void stop(void)
{
	http_server_free(server);
	event_base_free(base);
}

static void turn(int64_t began_ns)
{
	assert_true(clock_mono_ns() - began_ns < PATIENCE_NS);
	event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	usleep(100);
}

static int dial(const char *request)
{
	int64_t port = 0;
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_true(str_to_int(str_of(strchr(http_server_address(server), ':') + 1), &port));
	struct sockaddr_in to = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) } };
	assert_int_equal(connect(fd, (struct sockaddr *)&to, sizeof(to)), 0);
	assert_int_equal(write(fd, request, strlen(request)), strlen(request));
	return fd;
}

/* Reads until the server closes. Returns how many bytes came, and their start in `text`. */
static size_t read_all(int fd, char *text, size_t size)
{
	size_t total = 0;
	char chunk[65536];
	ssize_t len;

	for (int64_t began_ns = clock_mono_ns();
	     (len = recv(fd, chunk, sizeof(chunk), MSG_DONTWAIT)) > 0 || (len < 0 && errno == EAGAIN);
	     turn(began_ns)) {
		if (len > 0 && total < size)
			str_copy(text + total, size - total, (struct str){ chunk, (size_t)len });
		total += (size_t)MAX(len, 0);
	}
	return total;
}

static void assert_reads(int fd, const char *status, const char *ending)
{
	char text[1024] = "";

	read_all(fd, text, sizeof(text));
	if (strncmp(text + strlen("HTTP/1.0 "), status, 3) != 0 || !str_ends(str_of(text), ending))
		fail_msg("expected %s and \"%s\", got %s", status, ending, text);
}

static void assert_answer(const char *request, const char *status, const char *ending)
{
	AUTO_FD int fd = dial(request);

	assert_reads(fd, status, ending);
}

/* Sends `text` again and again until the server hangs up. */
static void send_until_dropped(int fd, const char *text, int pause_us)
{
	for (int64_t began_ns = clock_mono_ns();
	     send(fd, text, strlen(text), MSG_DONTWAIT) >= 0 || errno == EAGAIN; turn(began_ns))
		usleep(pause_us);
}

static void wait_for_answer(int fd)
{
	char first;

	for (int64_t began_ns = clock_mono_ns(); recv(fd, &first, 1, MSG_DONTWAIT | MSG_PEEK) != 1;)
		turn(began_ns);
}

static void routes_methods_and_limits(void **state)
{
	AUTO_FREE char *long_header =
		xasprintf("GET /echo HTTP/1.0\r\nX: %0*d\r\n\r\n", HTTP_MAX_HEADER_BYTES, 0);

	start(NEVER_MS);
	assert_answer("GET /echo?q=a%20b HTTP/1.0\r\n\r\n", "200", "<a b|>");
	assert_answer("HEAD /echo HTTP/1.0\r\n\r\n", "200", "\r\n\r\n");
	assert_answer("POST /post HTTP/1.0\r\nContent-Length: 8\r\n\r\n12345678", "200", "<|12345678>");
	assert_answer("POST /post HTTP/1.0\r\nContent-Length: 9\r\n\r\n123456789", "413", "8 bytes\n");
	assert_answer("POST /post HTTP/1.0\r\nContent-Length: 999\r\n\r\n", "413", "8 bytes\n");
	assert_answer("POST /post HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
	              "5\r\n12345\r\n4\r\n6789\r\n0\r\n\r\n",
	              "413", "8 bytes\n");
	assert_answer("GET /echo?q=a%00b HTTP/1.0\r\n\r\n", "400", "");
	assert_answer("GET /post HTTP/1.0\r\n\r\n", "405", "method not allowed\n");
	assert_answer("GET /echo/ HTTP/1.0\r\n\r\n", "404", "not found\n");
	assert_answer("GET /echo?=& HTTP/1.0\r\n\r\n", "400", "");
	assert_answer("\x16\x03\x01 junk\r\n\r\n", "400", "");
	assert_answer(long_header, "431", "");
	stop();
}

static void a_trickle_does_not_renew_the_deadline(void **state)
{
	AUTO_FREE char *zeros = xasprintf("%04096d", 0);

	start(200);
	AUTO_FD int fd = dial("GET /");
	send_until_dropped(fd, "a", 10000);
	AUTO_FD int endless_size = dial("POST /post HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
	send_until_dropped(endless_size, zeros, 0);
	stop();
}

static void idle_connections_cannot_hold_the_port(void **state)
{
	int idle[20];

	start(NEVER_MS);
	for (size_t i = 0; i < ARRAY_LEN(idle); i++)
		idle[i] = dial("GET /echo");
	assert_answer("GET /echo HTTP/1.0\r\n\r\n", "200", "<|>");
	for (size_t i = 0; i < ARRAY_LEN(idle) - 4; i++)
		assert_reads(idle[i], "503", "too many connections\n");
	stop();
	for (size_t i = 0; i < ARRAY_LEN(idle); i++)
		close(idle[i]);
}

static void an_endless_body_is_cut_off(void **state)
{
	start(NEVER_MS);
	AUTO_FD int fd = dial("POST /post HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
	send_until_dropped(fd, "1\r\n0\r\n", 0);
	stop();
}

static void unread_answers_do_not_pile_up(void **state)
{
	start(NEVER_MS);
	AUTO_FD int slow = dial("GET /big HTTP/1.0\r\n\r\n");
	wait_for_answer(slow);
	AUTO_FD int prompt = dial("GET /big HTTP/1.0\r\n\r\n");
	wait_for_answer(prompt);
	send_until_dropped(slow, "x", 1000);
	assert_true(read_all(prompt, NULL, 0) > BIG_BYTES);
	assert_true(read_all(slow, NULL, 0) < BIG_BYTES);
	stop();
}

static void more_clients_than_places_all_get_answers(void **state)
{
	int clients[40];

	start(NEVER_MS);
	for (size_t i = 0; i < ARRAY_LEN(clients); i++)
		clients[i] = dial("GET /echo HTTP/1.0\r\n\r\n");
	for (size_t i = 0; i < ARRAY_LEN(clients); i++) {
		assert_reads(clients[i], "200", "<|>");
		close(clients[i]);
	}
	stop();
}

static int dial_deferred(void)
{
	int fd = dial("GET /later HTTP/1.1\r\n\r\n");

	for (int64_t began_ns = clock_mono_ns(); !deferred;)
		turn(began_ns);
	return fd;
}

static void a_deferred_request_ends_with_its_client_or_its_server(void **state)
{
	start(NEVER_MS);
	close(dial_deferred());
	for (int64_t began_ns = clock_mono_ns(); deferred;)
		turn(began_ns);

	AUTO_FD int waiting = dial_deferred();
	stop();
	assert_null(deferred);
}

static void draining_answers_all_that_have_connected(void **state)
{
	start(NEVER_MS);
	AUTO_FD int waiting = dial_deferred();
	AUTO_FD int unaccepted = dial("GET /echo HTTP/1.1\r\n\r\n");
	http_server_drain(server);
	assert_reads(unaccepted, "200", "<|>");
	assert_false(http_server_drained(server));
	buf_puts(&deferred->body, "at last");
	http_send(TAKE(deferred));
	assert_reads(waiting, "200", "at last");
	for (int64_t began_ns = clock_mono_ns(); !http_server_drained(server);)
		turn(began_ns);
	stop();
}

static void addresses(void **state)
{
	static const char *const bad[] = {
		"", "9316", "host", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", "::1:80", "[::1:80"
	};
	char bound[LISTEN_ADDRESS_SIZE], again[LISTEN_ADDRESS_SIZE];
	struct err err;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(listen_open(bad[i], bound, &err), -EINVAL);
	AUTO_FD int named = listen_open("localhost:0", bound, &err);
	assert_true(named >= 0 && str_starts(str_of(bound), "127.0.0.1:"));
	assert_int_equal(listen_open(bound, again, &err), -EADDRINUSE);
	AUTO_FD int six = listen_open("[::1]:0", bound, &err);
	assert_true(six >= 0 ? str_starts(str_of(bound), "[::1]:")
	                     : six == -EAFNOSUPPORT || six == -EADDRNOTAVAIL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(routes_methods_and_limits),
		cmocka_unit_test(a_trickle_does_not_renew_the_deadline),
		cmocka_unit_test(idle_connections_cannot_hold_the_port),
		cmocka_unit_test(an_endless_body_is_cut_off),
		cmocka_unit_test(unread_answers_do_not_pile_up),
		cmocka_unit_test(more_clients_than_places_all_get_answers),
		cmocka_unit_test(a_deferred_request_ends_with_its_client_or_its_server),
		cmocka_unit_test(draining_answers_all_that_have_connected),
		cmocka_unit_test(addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
