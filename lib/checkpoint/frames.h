/* A part of a checkpoint as a stream of bytes, in checksummed frames
 * (docs/checkpoints.md). A reader never sees a byte that failed its check. */
#pragma once

#include "base/error.h"

struct frames {
  gradstep_writer *writer; /* one or the other */
  gradstep_reader *reader;
  void *context;
  struct sentence *why;
  gradstep_status status; /* once a write has failed, puts do nothing */

  unsigned char *frame; /* FRAME_BUFFER_SIZE bytes, the caller's */
  size_t at, size;      /* within its payload */
  uint64_t checksum;    /* of the last frame, and the seed of the next */
};

constexpr size_t MAX_PAYLOAD = 256 * 1024;
constexpr size_t FRAME_BUFFER_SIZE = 4 + MAX_PAYLOAD + 8;

#define BAD_CHECKPOINT(why, ...)                                               \
  FAIL(why, GRADSTEP_BAD_CHECKPOINT, "the checkpoint " __VA_ARGS__)

void gradstep_begin_writing(struct frames *out);
void gradstep_put(struct frames *out, const void *bytes, size_t size);
gradstep_status gradstep_end_writing(struct frames *out);

gradstep_status gradstep_begin_reading(struct frames *in);
/* Skips the bytes if `bytes` is NULL. */
gradstep_status gradstep_take(struct frames *in, void *bytes, size_t size);
gradstep_status gradstep_end_reading(struct frames *in);
