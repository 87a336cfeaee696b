/* Writing a checkpoint, in the order of docs/checkpoints.md. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "checkpoint/frames.h"
#include "checkpoint/record.h"
#include "optimizer/optimizer.h"
#include "platform/file.h"

static void put_number(struct frames *out, uint64_t number) {
  gradstep_put(out, &number, sizeof number);
}

static void put_name(struct frames *out, const char *name) {
  put_number(out, strlen(name));
  gradstep_put(out, name, strlen(name));
}

/* The root gives every setting, and another group only its own. */
static void put_group(struct frames *out, const gradstep_optimizer *opt,
                      struct group *group) {
  const uint64_t own = group->settings.own;
  put_name(out, group->name);
  put_number(out,
             group->index ? (size_t)__builtin_popcountll(own) : opt->key_count);
  for (size_t i = 0; i < opt->key_count; i++)
    if (!group->index || own >> opt->keys[i] & 1) {
      put_name(out, gradstep_setting_at(opt, i)->name);
      gradstep_put(out, value_at(&group->settings, opt->keys[i]),
                   sizeof(double));
    }
}

static void put_tensor(struct frames *out, const struct tensor *t) {
  const struct storage *storage = &t->state.storage;
  const struct record record = {.type = t->type,
                                .total = t->total,
                                .first = storage->first,
                                .count = t->count,
                                .group = t->state.group->index,
                                .steps = t->state.steps,
                                .started = t->state.start ? NOT_STARTED
                                           : t->state.average_given
                                               ? AVERAGE_GIVEN
                                               : STARTED};
  put_name(out, t->name);
  gradstep_put(out, &record, sizeof record);
  for (int part = 0; record.started && part < PART_COUNT; part++) {
    const size_t size =
        gradstep_part_size(storage->features, t->type, part, t->count);
    put_number(out, size);
    gradstep_put(out, storage->parts[part], size);
  }
}

gradstep_status gradstep_save_to(gradstep_optimizer *opt,
                                 gradstep_writer *writer, void *context) {
  TRY(check_unswapped(opt));
  if (!writer)
    return REFUSE(&opt->why, "the writer is NULL");
  struct frames out = {.writer = writer,
                       .context = context,
                       .why = &opt->why,
                       .frame = malloc(FRAME_BUFFER_SIZE)};
  if (!out.frame)
    return OUT_OF_MEMORY(opt, "writing a checkpoint");

  gradstep_begin_writing(&out);
  put_number(&out, opt->peers.index);
  put_number(&out, opt->peers.count);
  if (opt->peers.index == 0) {
    put_name(&out, opt->algorithm->name);
    put_number(&out, opt->finite_streak);
    put_number(&out, opt->groups.count);
    for (size_t i = 0; i < opt->groups.count; i++)
      put_group(&out, opt, opt->groups.list[i]);
  }
  put_number(&out, opt->tensor_count);
  for (size_t i = 0; i < opt->tensor_count; i++)
    put_tensor(&out, opt->tensors[i]);
  const gradstep_status status = gradstep_end_writing(&out);
  free(out.frame);
  return status;
}

struct file_writer {
  struct replacement replacement;
  int error;
};

static size_t write_file(void *context, const void *bytes, size_t size) {
  struct file_writer *writer = context;
  const size_t written = fwrite(bytes, 1, size, writer->replacement.file);
  if (written < size)
    writer->error = errno;
  return written;
}

gradstep_status gradstep_save(gradstep_optimizer *opt, const char *path) {
  TRY(check_unswapped(opt));
  if (!path || !*path)
    return REFUSE(&opt->why, "the path is %s", path ? "empty" : "NULL");
  struct file_writer writer;
  gradstep_status status = GRADSTEP_OK;
  writer.error = gradstep_replace_begin(&writer.replacement, path);
  if (!writer.error) {
    status = gradstep_save_to(opt, write_file, &writer);
    if (status)
      gradstep_replace_abandon(&writer.replacement);
    else
      writer.error = gradstep_replace_commit(&writer.replacement);
  }
  return writer.error
             ? FAIL(&opt->why,
                    writer.error == ENOMEM ? GRADSTEP_NO_MEMORY : GRADSTEP_IO,
                    "can't save to " NAME ": %s", path, strerror(writer.error))
             : status;
}
