/* Fuzz targets. One program holds them all, and GLEANER_FUZZ_TARGET picks one: see tools/fuzz. */
#pragma once

#include <stdio.h>

#include "base/mem.h"
#include "base/str.h"

/* Defines the target whose corpus is corpus/NAME, with dashes for underscores. It is found by its symbol. */
#define FUZZ_TARGET(name)                                                                                    \
	void fuzz_##name(struct str input);                                                                  \
	void fuzz_##name(struct str input)

/* For what must hold on any input, beyond not crashing. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
void fuzz_fail(const char *file, int line, const char *condition) __attribute__((noreturn));

/* A directory of this process's own, removed at exit. */
const char *fuzz_directory(void);
/* Writes a file below it, and returns a path that is good until the next call. */
const char *fuzz_file(const char *name, struct str contents);
FILE *fuzz_stream(struct str contents);
/* Several files travel in one input, with form feeds between them. Takes the next off `rest`. */
struct str fuzz_part(struct str *rest);

void fuzz_quantity(struct str input);
void fuzz_review(struct str input);
void fuzz_cpu_list(struct str input);
void fuzz_json_split(struct str input);
void fuzz_yaml(struct str input);
void fuzz_yaml_patch(struct str input);
void fuzz_convert(struct str input);
void fuzz_kubeconfig(struct str input);
void fuzz_agent_config(struct str input);
void fuzz_kernel_files(struct str input);
void fuzz_adoption(struct str input);
void fuzz_savings(struct str input);
void fuzz_topology(struct str input);
void fuzz_objects(struct str input);
void fuzz_list_and_watch(struct str input);
void fuzz_fit(struct str input);
void fuzz_grpc(struct str input);
void fuzz_question(struct str input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
