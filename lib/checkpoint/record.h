/* What follows a tensor's name in a checkpoint. */
#pragma once

#include <stdint.h>

enum started { NOT_STARTED /* no arrays follow */, STARTED, AVERAGE_GIVEN };

struct record {
  uint64_t type;
  uint64_t total, first, count;
  uint64_t group; /* 0 is the root */
  uint64_t steps;
  uint64_t started;
};
