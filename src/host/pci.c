#include "host/pci.h"

#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"

void pci_locate(const char *sysfs, const char *address, char root[PCI_NAME_SIZE], int *numa_node)
{
	AUTO_FREE char *link = xasprintf("%s/bus/pci/devices/%s", sysfs, address);
	AUTO_FREE char *node_path = xasprintf("%s/numa_node", link);
	char target[PATH_MAX];
	struct err ignored;
	int64_t node;

	/* The link reads ../../../devices/pci0000:3a/0000:3a:00.0/0000:3b:00.0. */
	ssize_t len = readlink(link, target, sizeof(target));
	struct str rest = { target, (size_t)MAX(len, 0) }, part;
	while (!root[0] && str_next(&rest, '/', &part))
		if (str_starts(part, "pci") && memchr(part.at, ':', part.len))
			str_copy(root, PCI_NAME_SIZE, part);

	/* -1 is what a machine with a single node says. */
	if (file_read_int(AT_FDCWD, node_path, &node, &ignored) >= 0 && node <= INT_MAX)
		*numa_node = (int)MAX(node, 0);
}
