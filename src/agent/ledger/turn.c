#include "agent/ledger/turn.h"

#include <sys/file.h>

#include "base/file.h"

static void open_class(int *fd, const struct node_view *view, enum kube_qos qos)
{
	if (*fd < 0)
		*fd = openat(view->cgroupfs.fd[CTRL_CPU], view->kubepods.path[qos],
		             O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_held_by_another(int fd)
{
	return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

bool ledger_turn_is_ours(struct ledger_turn *turn, const struct context *context)
{
	const struct node_view *view = context->view;

	if (turn->kubepods_generation != view->kubepods_generation)
		ledger_turn_close(turn);
	turn->kubepods_generation = view->kubepods_generation;
	if (!view_has_kubepods(view) || writer_stands_by(context->writer))
		return false;
	open_class(&turn->acting, view, QOS_BURSTABLE);
	if (context->writer->acting) {
		/* If a dry run is looking just now, this succeeds next time. */
		flock(turn->acting, LOCK_SH | LOCK_NB);
		return true;
	}
	open_class(&turn->watching, view, QOS_BEST_EFFORT);
	if (is_held_by_another(turn->watching) || is_held_by_another(turn->acting))
		return false;
	flock(turn->acting, LOCK_UN);
	return true;
}

void ledger_turn_close(struct ledger_turn *turn)
{
	fd_drop(&turn->acting);
	fd_drop(&turn->watching);
}
