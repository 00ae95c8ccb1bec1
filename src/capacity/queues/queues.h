/* Whether Kueue would admit a job now. */
#pragma once

#include "capacity/store.h"

store_parser queues_parse_object;
