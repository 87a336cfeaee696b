/* Reading a checkpoint into new groups and state, which take the place of the
 * old only when all of it has been read and checked. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checkpoint/frames.h"
#include "checkpoint/record.h"
#include "optimizer/optimizer.h"

struct arrival {
  struct state state; /* made at the tensor's first record */
  uint64_t parts;     /* how many have listed it */
  uint64_t covered;   /* the elements that they held */
};

struct load {
  gradstep_optimizer *opt;
  struct frames in;
  struct groups groups;
  uint64_t finite_streak;
  struct arrival *arrivals; /* by the index of the tensor */
};

typedef char name_buffer[GRADSTEP_MAX_NAME + 1];

#define CORRUPT(load, ...)                                                     \
  BAD_CHECKPOINT(&(load)->opt->why, "is corrupt: " __VA_ARGS__)
#define MISMATCH(load, ...)                                                    \
  BAD_CHECKPOINT(&(load)->opt->why, "doesn't match: " __VA_ARGS__)

/* What would be a caller's mistake is here the checkpoint's. */
static gradstep_status as_mismatch(struct load *load, gradstep_status status) {
  return status == GRADSTEP_INVALID ? MISMATCH(load, "%s", load->opt->why.text)
                                    : status;
}

static gradstep_status take(struct load *load, void *bytes, size_t size) {
  return gradstep_take(&load->in, bytes, size);
}

static gradstep_status take_number(struct load *load, uint64_t *number) {
  return take(load, number, sizeof *number);
}

static gradstep_status take_name(struct load *load, name_buffer name) {
  uint64_t length;
  TRY(take_number(load, &length));
  if (length > GRADSTEP_MAX_NAME)
    return CORRUPT(load, "a name is too long");
  name[length] = 0;
  TRY(take(load, name, (size_t)length));
  return strlen(name) == length ? GRADSTEP_OK
                                : CORRUPT(load, "a name has a NUL in it");
}

static gradstep_status take_setting(struct load *load,
                                    struct settings *settings) {
  gradstep_optimizer *opt = load->opt;
  name_buffer name;
  size_t key;
  double value;
  TRY(take_name(load, name));
  TRY(take(load, &value, sizeof value));
  TRY(as_mismatch(load, gradstep_find_key(opt, name, &key)));
  TRY(as_mismatch(load, gradstep_check_value(
                            &opt->why, gradstep_setting_of(opt, key), value)));
  *value_at(settings, key) = value;
  settings->own |= load->groups.count ? UINT64_C(1) << key : 0;
  return GRADSTEP_OK;
}

static gradstep_status take_group(struct load *load) {
  const bool root = load->groups.count == 0;
  struct settings settings;
  if (root)
    TRY(gradstep_default_settings(load->opt->algorithm, &settings));
  else
    settings = load->groups.list[0]->settings;
  name_buffer name;
  uint64_t count;
  TRY(take_name(load, name));
  if (root && *name)
    return CORRUPT(load, "the root group has a name");
  TRY(take_number(load, &count));
  for (; count; count--)
    TRY(take_setting(load, &settings));
  return as_mismatch(
      load, gradstep_append_group(load->opt, &load->groups, name, &settings));
}

static gradstep_status take_header(struct load *load) {
  name_buffer algorithm;
  uint64_t groups;
  TRY(take_name(load, algorithm));
  if (strcmp(algorithm, load->opt->algorithm->name) != 0)
    return MISMATCH(load, "it is for the algorithm " NAME ", not " NAME,
                    algorithm, load->opt->algorithm->name);
  TRY(take_number(load, &load->finite_streak));
  TRY(take_number(load, &groups));
  if (!groups)
    return CORRUPT(load, "it has no settings");
  for (; groups; groups--)
    TRY(take_group(load));
  return GRADSTEP_OK;
}

/* Keeps what the record's shard has in common with the tensor's. */
static gradstep_status take_array(struct load *load, const struct tensor *t,
                                  const struct record *record, int part) {
  const struct storage *storage = &load->arrivals[t->index].state.storage;
#define BYTES(count)                                                           \
  gradstep_part_size(storage->features, t->type, part, (size_t)(count))
  const size_t theirs = BYTES(record->first),
               their_end = theirs + BYTES(record->count);
  const size_t ours = BYTES(storage->first), our_end = ours + BYTES(t->count);
#undef BYTES
  uint64_t size;
  TRY(take_number(load, &size));
  if (size != their_end - theirs)
    return MISMATCH(load,
                    "the arrays of " NAME
                    " are not the ones that its settings call for",
                    t->name);
  const size_t begin = MAX(theirs, ours), end = MIN(their_end, our_end);
  if (begin >= end)
    return take(load, nullptr, (size_t)size);
  TRY(take(load, nullptr, begin - theirs));
  TRY(take(load, (char *)storage->parts[part] + (begin - ours), end - begin));
  return take(load, nullptr, their_end - end);
}

static gradstep_status check_record(struct load *load, const struct tensor *t,
                                    const struct record *record) {
  if (record->type != t->type || record->total != t->total)
    return MISMATCH(
        load, NAME " is %" PRIu64 " weights of %s there, and %zu of %s here",
        t->name, record->total,
        type_name((gradstep_type)MIN(record->type, 255)), t->total,
        type_name(t->type));
  if (record->group >= load->groups.count || record->started > AVERAGE_GIVEN)
    return CORRUPT(load, "the record of " NAME " is out of range", t->name);
  const struct arrival *arrival = &load->arrivals[t->index];
  if (record->count &&
      (record->first != arrival->covered || record->first % GRADSTEP_BLOCK ||
       record->count > t->total - record->first))
    return MISMATCH(load, "its shards of " NAME " don't follow one another",
                    t->name);
  const struct state *state = &arrival->state;
  if ((arrival->parts && state->group->index != record->group) ||
      (arrival->covered && record->count &&
       (state->steps != record->steps ||
        !state->start != (record->started != NOT_STARTED))))
    return CORRUPT(load, "its parts disagree about " NAME, t->name);
  return GRADSTEP_OK;
}

static gradstep_status take_tensor(struct load *load, uint64_t part_index) {
  name_buffer name;
  struct record record;
  TRY(take_name(load, name));
  TRY(take(load, &record, sizeof record));
  const struct tensor *t = gradstep_ranges_owner(load->opt->names, name);
  if (!t)
    return MISMATCH(load, "it has a tensor " NAME " that has not been added",
                    name);
  struct arrival *arrival = &load->arrivals[t->index];
  if (arrival->parts != part_index)
    return CORRUPT(load, "it lists " NAME " twice", name);
  TRY(check_record(load, t, &record));

  struct state *state = &arrival->state;
  if (!arrival->parts++)
    TRY(as_mismatch(load, gradstep_create_state(load->opt, t,
                                                load->groups.list[record.group],
                                                state)));
  /* An empty shard may have taken no steps, so a later one overrules it. */
  if (!arrival->covered) {
    state->steps = record.steps;
    state->start = record.started ? nullptr : load->opt->algorithm->init;
    state->average_given = record.started == AVERAGE_GIVEN;
  }
  arrival->covered += record.count;
  if (!record.count)
    record.first = 0;
  for (int part = 0; record.started && part < PART_COUNT; part++)
    TRY(take_array(load, t, &record, part));
  return GRADSTEP_OK;
}

/* `parts` is set by the first. */
static gradstep_status take_part(struct load *load, uint64_t index,
                                 uint64_t *parts) {
  uint64_t its_index, its_parts, tensors;
  TRY(gradstep_begin_reading(&load->in));
  TRY(take_number(load, &its_index));
  TRY(take_number(load, &its_parts));
  if (its_index != index || its_parts <= index ||
      (index && its_parts != *parts))
    return CORRUPT(load, "its parts are out of order");
  *parts = its_parts;
  if (index == 0)
    TRY(take_header(load));
  TRY(take_number(load, &tensors));
  for (; tensors; tensors--)
    TRY(take_tensor(load, index));
  TRY(gradstep_end_reading(&load->in));

  for (size_t i = 0; i < load->opt->tensor_count; i++) {
    const struct tensor *t = load->opt->tensors[i];
    if (load->arrivals[i].parts <= index)
      return MISMATCH(load, "it has no tensor " NAME, t->name);
    if (index + 1 == *parts && load->arrivals[i].covered != t->total)
      return MISMATCH(load, "it holds only a shard of " NAME, t->name);
  }
  return GRADSTEP_OK;
}

static gradstep_status read_all(struct load *load, gradstep_reader *reader,
                                void *context) {
  gradstep_optimizer *opt = load->opt;
  TRY(check_unswapped(opt));
  if (!reader)
    return REFUSE(&opt->why, "the reader is NULL");
  load->in = (struct frames){.reader = reader,
                             .context = context,
                             .why = &opt->why,
                             .frame = malloc(FRAME_BUFFER_SIZE)};
  load->arrivals = calloc(opt->tensor_count + 1, sizeof *load->arrivals);
  if (!load->in.frame || !load->arrivals)
    return OUT_OF_MEMORY(opt, "reading a checkpoint");
  for (uint64_t index = 0, parts = 1; index < parts; index++)
    TRY(take_part(load, index, &parts));
  return GRADSTEP_OK;
}

/* Commits the load if it went well here and for every peer, and frees it. */
static gradstep_status conclude(struct load *load, gradstep_status status) {
  gradstep_optimizer *opt = load->opt;
  double failures = status != GRADSTEP_OK;
  if (opt->peers.sum &&
      (opt->peers.sum(opt->peers.context, &failures, 1) || failures != 0) &&
      !status)
    status = FAIL(&opt->why, GRADSTEP_PEER_FAILED,
                  "a peer could not load the checkpoint");

  for (size_t i = 0; load->arrivals && i < opt->tensor_count; i++)
    if (status)
      gradstep_free_state(load->opt, &load->arrivals[i].state);
    else
      gradstep_replace_state(opt, opt->tensors[i], &load->arrivals[i].state);
  gradstep_free_groups(status ? &load->groups : &opt->groups);
  if (!status) {
    opt->groups = load->groups;
    opt->finite_streak = load->finite_streak;
  }
  free(load->arrivals);
  free(load->in.frame);
  return status;
}

gradstep_status gradstep_load_from(gradstep_optimizer *opt,
                                   gradstep_reader *reader, void *context) {
  TRY(check_optimizer(opt));
  struct load load = {.opt = opt};
  return conclude(&load, read_all(&load, reader, context));
}

static size_t read_file(void *file, void *bytes, size_t size) {
  return fread(bytes, 1, size, file);
}

static gradstep_status read_path(struct load *load, const char *path) {
  struct sentence *why = &load->opt->why;
  if (!path)
    return REFUSE(why, "the path is NULL");
  FILE *file = fopen(path, "rb");
  gradstep_status status = file ? read_all(load, read_file, file) : GRADSTEP_IO;
  if (!status && fgetc(file) != EOF)
    status = CORRUPT(load, "other bytes follow its end");
  if (!file || ferror(file)) {
    const int error = errno;
    status = FAIL(why, error == ENOMEM ? GRADSTEP_NO_MEMORY : GRADSTEP_IO, "%s",
                  strerror(error));
  }
  if (file)
    (void)fclose(file);
  return status ? FAIL(why, status, "can't load " NAME ": %s", path, why->text)
                : GRADSTEP_OK;
}

gradstep_status gradstep_load(gradstep_optimizer *opt, const char *path) {
  TRY(check_optimizer(opt));
  struct load load = {.opt = opt};
  return conclude(&load, read_path(&load, path));
}
