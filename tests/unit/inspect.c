#include "inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gradstep_type state_type(const gradstep_tensor *x) {
  return x->type == GRADSTEP_F64 ? GRADSTEP_F64 : GRADSTEP_F32;
}

static void *read_array(trainer *t, const gradstep_tensor *x,
                        const char *array) {
  void *values = allocate(x->count, gradstep_type_size(state_type(x)));
  expect_ok(t->opt, gradstep_read_state(t->opt, x->name, array, state_type(x),
                                        values, x->count));
  return values;
}

double state_at(trainer *t, const gradstep_tensor *x, const char *array,
                size_t i) {
  void *values = read_array(t, x, array);
  double value = value_at(state_type(x), values, i);
  free(values);
  return value;
}

gradstep_status write_state(trainer *t, const gradstep_tensor *x,
                            const char *array, const double *values) {
  void *narrowed = allocate(x->count, gradstep_type_size(state_type(x)));
  for (size_t i = 0; i < x->count; i++)
    set_value(state_type(x), narrowed, i, values[i]);
  gradstep_status status = gradstep_write_state(
      t->opt, x->name, array, state_type(x), narrowed, x->count);
  free(narrowed);
  return status;
}

/* The tensor's group now, which a load or gradstep_assign may have changed. */
static const char *group_of(trainer *t, const gradstep_tensor *x) {
  gradstep_tensor now = {.size = sizeof now};
  expect_ok(t->opt, gradstep_tensor_at(t->opt, (size_t)(x - t->tensors), &now));
  return now.group;
}

element *elements_of(trainer *t, const gradstep_tensor *x) {
  const char *group = group_of(t, x);
  void *master = read_array(t, x, "master"), *average = nullptr;
  if (setting_of(t, group, "weight_ema") != 0)
    average = read_array(t, x, "average");

  element *elements = allocate(x->count, sizeof *elements);
  for (size_t i = 0; i < x->count; i++) {
    elements[i].weight = weight(x, i);
    elements[i].master = value_at(state_type(x), master, i);
    elements[i].average = average ? value_at(state_type(x), average, i) : 0;
  }
  free(master);
  free(average);

  for (size_t a = 0; a < t->algorithm->array_count; a++) {
    const gradstep_array *array = &t->algorithm->arrays[a];
    if (array->needs && setting_of(t, group, array->needs) == 0)
      continue;
    void *values = read_array(t, x, array->name);
    for (size_t i = 0; i < x->count; i++)
      elements[i].arrays[a] = value_at(state_type(x), values, i);
    free(values);
  }
  return elements;
}

uint64_t steps_of(trainer *t, const char *tensor) {
  uint64_t steps;
  expect_ok(t->opt, gradstep_get_steps(t->opt, tensor, &steps));
  return steps;
}

size_t write_buffer(void *context, const void *bytes, size_t size) {
  buffer *b = context;
  unsigned char *grown = realloc(b->data, b->size + size + 1);
  expect(grown, "the test ran out of memory");
  b->data = grown;
  memcpy(b->data + b->size, bytes, size);
  b->size += size;
  return size;
}

size_t read_buffer(void *context, void *bytes, size_t size) {
  buffer *b = context;
  if (size > b->size - b->position)
    size = b->size - b->position;
  memcpy(bytes, b->data + b->position, size);
  b->position += size;
  return size;
}

buffer file_contents(const char *path) {
  FILE *file = fopen(path, "rb");
  expect(file, "can't open %s", path);
  buffer contents = {};
  char chunk[4096];
  while (!feof(file)) {
    const size_t size = fread(chunk, 1, sizeof chunk, file);
    expect(size <= sizeof chunk && !ferror(file), "can't read %s", path);
    write_buffer(&contents, chunk, size);
  }
  (void)fclose(file);
  return contents;
}

buffer checkpoint_of(trainer *t) {
  buffer checkpoint = {};
  expect_ok(t->opt, gradstep_save_to(t->opt, write_buffer, &checkpoint));
  return checkpoint;
}

gradstep_status load_bytes(trainer *t, buffer checkpoint) {
  return gradstep_load_from(t->opt, read_buffer, &checkpoint);
}

void resume(trainer *to, trainer *from) {
  buffer saved = checkpoint_of(from);
  copy_weights(to, from);
  expect_ok(to->opt, load_bytes(to, saved));
  free(saved.data);
}

buffer contents_of(trainer *t) {
  buffer contents = {};
  for (const gradstep_tensor *x = t->tensors; x < t->tensors + t->count; x++) {
    uint64_t steps = steps_of(t, x->name);
    element *elements = elements_of(t, x);
    write_buffer(&contents, &steps, sizeof steps);
    write_buffer(&contents, elements, x->count * sizeof *elements);
    free(elements);
  }
  return contents;
}

buffer snapshot_of(trainer *t) {
  buffer snapshot = contents_of(t);
  expect_ok(t->opt, gradstep_save_to(t->opt, write_buffer, &snapshot));
  return snapshot;
}

void check_same(const char *file, int line, const char *what, buffer actual,
                buffer expected) {
  if (actual.size != expected.size)
    fail_at(file, line, "%s has another size", what);
  check_same_bytes(file, line, what, actual.data, expected.data, actual.size);
  free(actual.data);
  free(expected.data);
}

void check_alike(const char *file, int line, trainer *actual,
                 trainer *expected) {
  for (size_t i = 0; i < actual->count; i++) {
    const gradstep_tensor *x = &actual->tensors[i], *y = expected->tensors;
    while (strcmp(x->name, y->name) != 0)
      if (++y == expected->tensors + expected->count)
        fail_at(file, line, "no tensor %s", x->name);
    if (x->count && steps_of(actual, x->name) != steps_of(expected, x->name))
      fail_at(file, line, "%s has another step count", x->name);
    element *part = elements_of(actual, x), *whole = elements_of(expected, y);
    check_same_bytes(file, line, x->name, part, whole + x->first,
                     x->count * sizeof *part);
    free(part);
    free(whole);
  }
}
