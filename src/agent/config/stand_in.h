/*
 * Settings for a node whose real ones are not known. Batch pods are limited and isolated, no more is offered,
 * and nothing is evicted, killed or widened on a guess.
 */
#pragma once

#include "config/file.h"

/* `base` is what the file would have been laid over. */
struct config stand_in_for_bad_file(const struct config *base);

/* Until the Node's labels have been read. For a file without nodeConfigs, these are the real settings. */
struct config stand_in_for_unknown_pool(const struct config_file *file);
