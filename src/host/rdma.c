#include "host/rdma.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

#define NETWORK_CLASS "0x02"

enum {
	CARDS_MAX = 256,
	VIRTUAL_FUNCTIONS_MAX = 1024, /* of one card */
};

/* The name of the PCI function that a link leads to. */
static bool read_address(int dir, const char *link, struct pci_address *out)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(dir, link, target, sizeof(target) - 1);

	if (len <= 0)
		return false;
	target[len] = '\0';
	return str_copy(out->text, sizeof(out->text), str_of(basename(target)));
}

static bool is_physical_network_function(int device)
{
	char space[16];
	struct str class;

	return file_peek(device, "device/class", space, sizeof(space), &class, NULL) >= 0 &&
	       str_starts(class, NETWORK_CLASS) && faccessat(device, "device/physfn", F_OK, 0) < 0;
}

static int minor_of(struct str name)
{
	struct str generation;
	int64_t number;

	if (str_skip(&name, "mlx") && str_next(&name, '_', &generation) && str_to_int(generation, &number) &&
	    str_to_int(name, &number) && number >= 0 && number <= INT_MAX)
		return (int)number;
	return -1;
}

static bool ports_are_active(int device)
{
	AUTO_DIR DIR *ports = dir_open(device, "ports");
	bool any = false;

	for (const char *port; ports && (port = dir_next_dir(ports)); any = true) {
		char path[NAME_MAX + 8], space[32];
		struct str state;

		snprintf(path, sizeof(path), "%s/state", port);
		/* "4: ACTIVE", or "5: ACTIVE_DEFER" while the link tries to get over an error. */
		if (file_peek(dirfd(ports), path, space, sizeof(space), &state, NULL) < 0 ||
		    !memmem(state.at, state.len, "ACTIVE", strlen("ACTIVE")))
			return false;
	}
	return any;
}

static int by_address(const void *a, const void *b)
{
	return strcmp(((const struct pci_address *)a)->text, ((const struct pci_address *)b)->text);
}

static void list_virtual_functions(int device, struct rdma_card *card)
{
	for (int index = 0; index < VIRTUAL_FUNCTIONS_MAX; index++) {
		struct pci_address address;
		char link[32];

		snprintf(link, sizeof(link), "device/virtfn%d", index);
		if (!read_address(device, link, &address))
			break;
		*VEC_PUSH(&card->virtual_functions) = address;
	}
	sort_array(card->virtual_functions.at, card->virtual_functions.len, sizeof(struct pci_address),
	           by_address);
}

static struct rdma_card *find_card(const rdma_cards *cards, const struct pci_address *address)
{
	VEC_EACH (card, cards)
		if (by_address(&card->address, address) == 0)
			return card;
	return NULL;
}

static void add_device(const char *sysfs, int class, const char *name, rdma_cards *cards)
{
	AUTO_FD int device = openat(class, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int minor = minor_of(str_of(name));
	struct pci_address address;

	if (device < 0 || !read_address(device, "device", &address) || !is_physical_network_function(device))
		return;
	/* In switchdev mode a function has several devices. Its own was made first. */
	struct rdma_card *card = find_card(cards, &address);
	if (card && (unsigned)card->minor <= (unsigned)minor)
		return;
	if (!card) {
		card = VEC_PUSH(cards);
		*card = (struct rdma_card){ .address = address, .numa_node = -1 };
		pci_locate(sysfs, address.text, card->pci_root, &card->numa_node);
		list_virtual_functions(device, card);
	}
	card->minor = minor;
	card->active = minor >= 0 && ports_are_active(device);
}

static int by_minor(const void *a, const void *b)
{
	const struct rdma_card *x = a, *y = b;

	return COMPARE(x->minor, y->minor) ?: by_address(&x->address, &y->address);
}

bool rdma_is_loaded(const char *sysfs)
{
	AUTO_FREE char *path = xasprintf("%s/class/infiniband", sysfs);

	return access(path, F_OK) == 0 || errno != ENOENT;
}

int rdma_list(const char *sysfs, rdma_cards *out, struct err *err)
{
	AUTO_FREE char *path = xasprintf("%s/class/infiniband", sysfs);
	AUTO_DIR DIR *class = dir_open(AT_FDCWD, path);

	*out = (rdma_cards){ 0 };
	if (!class)
		return errno == ENOENT ? 0 : err_sys(err, "list %s", path);
	for (const struct dirent *entry; out->len < CARDS_MAX && (entry = readdir(class));)
		if (entry->d_name[0] != '.')
			add_device(sysfs, dirfd(class), entry->d_name, out);
	sort_array(out->at, out->len, sizeof(*out->at), by_minor);
	return 0;
}

void rdma_cards_clear(rdma_cards *cards)
{
	VEC_EACH (card, cards)
		free(card->virtual_functions.at);
	free(cards->at);
	*cards = (rdma_cards){ 0 };
}
