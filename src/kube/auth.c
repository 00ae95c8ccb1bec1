#include "kube/auth.h"

#include <event2/event.h>

#include "base/clock.h"

/* A plugin that fails, or whose answers have already expired, runs no more often than this. */
#define MIN_VALID_S 1
#define MAX_VALID_S (INT64_C(365) * 86400)
/* So that a token does not expire on its way. */
#define EXPIRY_MARGIN_S 10

/* A plugin that takes longer is stuck, or waits for a person, and must not keep other clusters waiting. */
#define TURN_NS (10 * NS_PER_S)

/* Plugins are often whole Python programs, and a hundred at once would exhaust a small pod. All clients are
 * on one thread. */
static struct {
	int taken;
	TAILQ_HEAD(, kube_auth) waiting;
} turns = { .waiting = TAILQ_HEAD_INITIALIZER(turns.waiting) };

static void on_turn_over(evutil_socket_t fd, short what, void *auth);

static void take_turn(struct kube_auth *auth)
{
	turns.taken++;
	auth->turn = evtimer_new(auth->base, on_turn_over, auth);
	event_add(auth->turn, DELAY(TURN_NS));
}

static void leave_queue(struct kube_auth *auth)
{
	if (auth->queued)
		TAILQ_REMOVE(&turns.waiting, auth, link);
	auth->queued = false;
}

static void pass_turn(struct kube_auth *auth)
{
	struct kube_auth *next = TAILQ_FIRST(&turns.waiting);

	if (!auth->turn)
		return;
	event_free(TAKE(auth->turn));
	turns.taken--;
	if (next) {
		leave_queue(next);
		take_turn(next);
		next->on_settled(next->ctx);
	}
}

static void on_turn_over(evutil_socket_t fd, short what, void *auth)
{
	(void)fd, (void)what;
	pass_turn(auth);
}

static bool has_turn(struct kube_auth *auth)
{
	if (!auth->turn && turns.taken < KUBE_PLUGINS_AT_ONCE)
		take_turn(auth);
	if (!auth->turn && !auth->queued) {
		TAILQ_INSERT_TAIL(&turns.waiting, auth, link);
		auth->queued = true;
	}
	return auth->turn;
}

static void adopt(struct kube_auth *auth, struct kube_credential *fresh)
{
	struct kube_endpoint *endpoint = auth->endpoint;
	struct kube_credential old = { endpoint->token, endpoint->certificate.text, endpoint->key.text };
	int64_t valid_s = fresh->expires_unix_s
	                          ? fresh->expires_unix_s - clock_wall_ns() / NS_PER_S - EXPIRY_MARGIN_S
	                          : MAX_VALID_S;

	kube_credential_clear(&old);
	endpoint->token = fresh->token;
	endpoint->certificate.text = fresh->certificate;
	endpoint->key.text = fresh->key;
	auth->valid_until_ns = clock_mono_ns() + CLAMP(valid_s, MIN_VALID_S, MAX_VALID_S) * NS_PER_S;
	auth->generation++;
	pass_turn(auth);
}

static void remember_failure(struct kube_auth *auth, const struct err *failure)
{
	err_set(&auth->failure, ENOKEY, "credential plugin: %s", failure->text);
	auth->valid_until_ns = clock_mono_ns() + MIN_VALID_S * NS_PER_S;
	pass_turn(auth);
}

static void on_plugin_done(void *ctx, struct str output, const struct err *failure)
{
	struct kube_auth *auth = ctx;
	const struct kube_exec *exec = &auth->endpoint->exec;
	struct kube_credential fresh;
	struct err err;

	if (failure) {
		remember_failure(auth, failure);
	} else if (kube_credential_parse(output, exec->api_version, &fresh, &err) < 0) {
		err_wrap(&err, "%s", exec->argv.at[0]);
		remember_failure(auth, &err);
	} else {
		adopt(auth, &fresh);
	}
	kube_plugin_free(TAKE(auth->running));
	auth->on_settled(auth->ctx);
}

int kube_auth_refresh(struct kube_auth *auth, struct err *err)
{
	struct kube_endpoint *endpoint = auth->endpoint;
	struct err cause;

	/* Requests are few, so each reads the file. If that fails, the last token is the best there is. */
	if (endpoint->token_file)
		kube_token_read(endpoint->token_file, &endpoint->token, &cause);
	if (endpoint->exec.argv.len == 0)
		return 0;
	if (!auth->running && clock_mono_ns() >= auth->valid_until_ns) {
		if (!has_turn(auth))
			return -EINPROGRESS;
		auth->failure.code = 0;
		if (kube_plugin_start(auth->base, &endpoint->exec, on_plugin_done, auth, &auth->running,
		                      &cause) < 0)
			remember_failure(auth, &cause);
	}
	if (auth->running)
		return -EINPROGRESS;
	return auth->failure.code ? err_set(err, ENOKEY, "%s", auth->failure.text) : 0;
}

bool kube_auth_refused(struct kube_auth *auth, int64_t generation)
{
	const struct kube_endpoint *endpoint = auth->endpoint;

	if (generation == auth->generation && !auth->failure.code)
		auth->valid_until_ns = 0;
	return endpoint->exec.argv.len > 0 || endpoint->token_file || endpoint->certificate.file;
}

void kube_auth_clear(struct kube_auth *auth)
{
	kube_plugin_free(TAKE(auth->running));
	leave_queue(auth);
	pass_turn(auth);
}
