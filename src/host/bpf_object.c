#include "host/bpf_object.h"

#include <bpf/btf.h>
#include <linux/capability.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libbpf reports through a callback that has no argument of ours. */
static _Thread_local char first_warning[160];

/* The verifier's log runs to thousands of lines. LIBBPF_LOG_LEVEL is libbpf's own way to ask for it. */
__attribute__((format(printf, 2, 0))) static int keep_warning(enum libbpf_print_level level,
                                                              const char *format, va_list args)
{
	if (level != LIBBPF_WARN)
		return 0;
	if (getenv("LIBBPF_LOG_LEVEL"))
		return vfprintf(stderr, format, args);
	if (!first_warning[0])
		vsnprintf(first_warning, sizeof(first_warning), format, args);
	return 0;
}

static bool has_capability(const struct __user_cap_data_struct *sets, int capability)
{
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool bpf_is_switched_off(void)
{
	const char *value = getenv("GLEANER_NO_BPF");

	return value && *value;
}

int bpf_check_allowed(struct err *err)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (bpf_is_switched_off())
		return err_set(err, EPERM, "GLEANER_NO_BPF is set");
	if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
		return err_set(err, EOPNOTSUPP, "this kernel lacks CONFIG_DEBUG_INFO_BTF");
	syscall(SYS_capget, &header, sets);
	if (!has_capability(sets, CAP_SYS_ADMIN) &&
	    !(has_capability(sets, CAP_BPF) && has_capability(sets, CAP_PERFMON)))
		return err_set(err, EPERM, "loading BPF needs CAP_BPF and CAP_PERFMON");
	libbpf_set_print(keep_warning);
	return 0;
}

bool kernel_has_function(const char *name)
{
	struct btf *types = btf__load_vmlinux_btf();
	bool found = types && btf__find_by_name_kind(types, name, BTF_KIND_FUNC) > 0;

	btf__free(types);
	return found;
}

int loaded_bpf_open(struct loaded_bpf *bpf, const unsigned char *bytes, size_t len, const void *settings,
                    size_t settings_size, struct err *err)
{
	int cpus = libbpf_num_possible_cpus();

	bpf->object = bpf_object__open_mem(
		bytes, len,
		&(struct bpf_object_open_opts){ .sz = sizeof(struct bpf_object_open_opts),
	                                        .object_name = "gleaner" });
	if (!bpf->object || cpus < 0 ||
	    bpf_map__set_initial_value(loaded_bpf_map(bpf, ".rodata.settings"), settings, settings_size) <
	            0 ||
	    bpf_map__set_max_entries(loaded_bpf_map(bpf, "cpus"), cpus) < 0)
		return err_sys(err, "open the BPF program");
	return 0;
}

int loaded_bpf_load(struct loaded_bpf *bpf, struct err *err)
{
	first_warning[0] = '\0';
	int r = bpf_object__load(bpf->object);

	if (r < 0)
		err_set(err, -r, "the kernel refuses the BPF program: %s; %.*s", strerror(-r),
		        (int)strcspn(first_warning, "\n"), first_warning);
	malloc_trim(0); /* libbpf has just read all of the kernel's types, and freed them */
	return r;
}

int loaded_bpf_attach(struct loaded_bpf *bpf, struct err *err)
{
	for (struct bpf_program *each = NULL; (each = bpf_object__next_program(bpf->object, each));) {
		if (bpf_program__type(each) != BPF_PROG_TYPE_TRACING || !bpf_program__autoload(each))
			continue;
		struct bpf_link *link = bpf_program__attach(each);
		if (!link)
			return err_sys(err, "attach to %s", bpf_program__section_name(each));
		*VEC_PUSH(&bpf->links) = link;
	}
	return 0;
}

void loaded_bpf_close(struct loaded_bpf *bpf)
{
	VEC_EACH (link, &bpf->links)
		bpf_link__destroy(*link);
	free((void *)bpf->links.at);
	bpf_object__close(bpf->object);
	*bpf = (struct loaded_bpf){ 0 };
}
