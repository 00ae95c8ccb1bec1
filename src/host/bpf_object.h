/* Loading the programs of src/bpf, which are built into the binary. */
#pragma once

#include <bpf/libbpf.h>

#include "base/err.h"
#include "base/mem.h"

/* All zeros is closed. The kernel unloads everything when its descriptors close, also after kill -9. */
struct loaded_bpf {
	struct bpf_object *object;
	VEC(struct bpf_link *) links;
};

/* `settings` become the program's section .rodata.settings, and its map `cpus` gets an entry for each CPU. */
int loaded_bpf_open(struct loaded_bpf *bpf, const unsigned char *bytes, size_t len, const void *settings,
                    size_t settings_size, struct err *err);
int loaded_bpf_load(struct loaded_bpf *bpf, struct err *err);
/* Attaches the programs that follow tracepoints. */
int loaded_bpf_attach(struct loaded_bpf *bpf, struct err *err);
void loaded_bpf_close(struct loaded_bpf *bpf);

static inline struct bpf_map *loaded_bpf_map(const struct loaded_bpf *bpf, const char *name)
{
	return bpf_object__find_map_by_name(bpf->object, name);
}

/* Before loading: whether to load one of the object's programs. */
static inline void loaded_bpf_use(const struct loaded_bpf *bpf, const char *name, bool use)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(bpf->object, name), use);
}

/* By the environment variable GLEANER_NO_BPF. */
bool bpf_is_switched_off(void);
/* Fails, and says why, where no program of ours could be loaded. It loads nothing. */
int bpf_check_allowed(struct err *err);
/* Whether the running kernel has a function of this name. It reads several megabytes. */
bool kernel_has_function(const char *name);
