#include "checkpoint/frames.h"

#include <string.h>

#include "base/hash.h"

static const struct signature {
  char magic[8];
  uint32_t version;
} signature = {{'G', 'R', 'A', 'D', 'S', 'T', 'E', 'P'}, 1};

constexpr size_t LENGTH_SIZE = 4;
constexpr size_t CHECKSUM_SIZE = 8;

static unsigned char *payload(const struct frames *f) {
  return f->frame + LENGTH_SIZE;
}

static void emit(struct frames *out, const void *bytes, size_t size) {
  if (!out->status && out->writer(out->context, bytes, size) != size)
    out->status = FAIL(
        out->why, GRADSTEP_IO,
        "the checkpoint could not be written: the writer took too few bytes");
}

static void write_frame(struct frames *out) {
  const uint32_t length = (uint32_t)out->at;
  out->checksum = gradstep_hash(payload(out), length, out->checksum);
  memcpy(out->frame, &length, LENGTH_SIZE);
  memcpy(payload(out) + length, &out->checksum, CHECKSUM_SIZE);
  emit(out, out->frame, LENGTH_SIZE + length + CHECKSUM_SIZE);
  out->at = 0;
}

void gradstep_begin_writing(struct frames *out) {
  out->at = 0;
  out->checksum = 0;
  emit(out, &signature, sizeof signature);
}

void gradstep_put(struct frames *out, const void *bytes, size_t size) {
  for (size_t done = 0; done < size && !out->status;) {
    if (out->at == MAX_PAYLOAD)
      write_frame(out);
    const size_t n = MIN(size - done, MAX_PAYLOAD - out->at);
    memcpy(payload(out) + out->at, (const char *)bytes + done, n);
    out->at += n;
    done += n;
  }
}

gradstep_status gradstep_end_writing(struct frames *out) {
  write_frame(out);
  return out->status;
}

static gradstep_status truncated(struct frames *in) {
  return BAD_CHECKPOINT(in->why, "is truncated");
}

static gradstep_status read_frame(struct frames *in) {
  uint32_t length;
  if (in->reader(in->context, &length, LENGTH_SIZE) != LENGTH_SIZE)
    return truncated(in);
  if (length == 0 || length > MAX_PAYLOAD)
    return BAD_CHECKPOINT(in->why,
                          "is corrupt: a frame has an impossible length");
  if (in->reader(in->context, payload(in), length + CHECKSUM_SIZE) !=
      length + CHECKSUM_SIZE)
    return truncated(in);
  in->checksum = gradstep_hash(payload(in), length, in->checksum);
  if (memcmp(&in->checksum, payload(in) + length, CHECKSUM_SIZE) != 0)
    return BAD_CHECKPOINT(in->why, "is corrupt: a checksum doesn't match");
  in->at = 0;
  in->size = length;
  return GRADSTEP_OK;
}

gradstep_status gradstep_begin_reading(struct frames *in) {
  in->at = in->size = 0;
  in->checksum = 0;
  struct signature found;
  const size_t size = in->reader(in->context, &found, sizeof found);
  if (memcmp(found.magic, signature.magic, MIN(size, sizeof found.magic)) != 0)
    return FAIL(in->why, GRADSTEP_BAD_CHECKPOINT,
                "this is not a gradstep checkpoint");
  if (size != sizeof found)
    return truncated(in);
  if (found.version != signature.version)
    return BAD_CHECKPOINT(
        in->why, "has format version %u, and this library reads version %u",
        (unsigned)found.version, (unsigned)signature.version);
  return GRADSTEP_OK;
}

gradstep_status gradstep_take(struct frames *in, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    if (in->at == in->size)
      TRY(read_frame(in));
    const size_t n = MIN(size - done, in->size - in->at);
    if (bytes)
      memcpy((char *)bytes + done, payload(in) + in->at, n);
    in->at += n;
    done += n;
  }
  return GRADSTEP_OK;
}

gradstep_status gradstep_end_reading(struct frames *in) {
  return in->at == in->size
             ? GRADSTEP_OK
             : BAD_CHECKPOINT(
                   in->why, "is corrupt: a frame goes on past the last tensor");
}
