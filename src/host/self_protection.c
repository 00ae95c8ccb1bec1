#include "host/self_protection.h"

#include <errno.h>
#include <link.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

static int drop_read_only_segments(struct dl_phdr_info *library, size_t size, void *unused)
{
	uintptr_t page = (uintptr_t)getpagesize();

	(void)size, (void)unused;
	for (int i = 0; library->dlpi_name[0] == '/' && i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		uintptr_t start = library->dlpi_addr + segment->p_vaddr;
		uintptr_t first = (start + page - 1) / page * page,
			  end = (start + segment->p_memsz) / page * page;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
			madvise((void *)first, end - first,
			        MADV_DONTNEED); /* NOLINT(performance-no-int-to-ptr) */
	}
	return 0;
}

void drop_start_up_pages(void)
{
	dl_iterate_phdr(drop_read_only_segments, NULL);
}

/* The kernel refuses to lock more than the limit, unless the caller has CAP_IPC_LOCK on the host. */
static bool may_lock_without_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		return true;
	size_t bytes = limit.rlim_cur + 1;
	void *probe = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (probe == MAP_FAILED)
		return false;
	bool allowed = mlock2(probe, bytes, MLOCK_ONFAULT) == 0;
	munmap(probe, bytes);
	return allowed;
}

int lock_own_memory(struct err *err)
{
	if (!may_lock_without_limit())
		return err_set(err, EPERM, "its memory is not locked, which needs CAP_IPC_LOCK");
	if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) < 0)
		return err_sys(err, "lock its memory");
	return 0;
}

void systemd_notify(const char *state)
{
	struct sockaddr_un address = { AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	size_t len = path ? strlen(path) : 0;

	if (!len || len > sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, len);
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0)
		sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
		       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));
}
