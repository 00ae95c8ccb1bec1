#include "agent/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "kube/client.h"

static void set_acting(struct writer *writer, bool acting)
{
	writer->acting = acting;
	writer->fs->read_only = !acting;
	kube_client_set_read_only(writer->client, !acting);
}

struct writer writer_new(bool dry_run, struct cgroupfs *fs, struct kube_client *client)
{
	struct writer writer = { .dry_run = dry_run, .lock = -1, .fs = fs, .client = client };

	set_acting(&writer, false);
	return writer;
}

void writer_close(struct writer *writer)
{
	fd_drop(&writer->lock);
}

static int lock_cgroup(struct writer *writer, const char *top, struct err *err)
{
	fd_drop(&writer->lock);
	writer->lock = openat(writer->fs->fd[CTRL_CPU], top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (writer->lock < 0)
		return err_sys(err, "open /%s", top);
	if (flock(writer->lock, LOCK_EX | LOCK_NB) == 0)
		return 0;
	return errno == EWOULDBLOCK ? err_set(err, errno, "another agent holds this node")
	                            : err_sys(err, "lock /%s", top);
}

int writer_claim(struct writer *writer, const char *top, struct err *err)
{
	int r = writer->dry_run || !top ? 0 : lock_cgroup(writer, top, err);

	set_acting(writer, !writer->dry_run && r == 0);
	return r;
}
