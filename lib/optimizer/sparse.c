/* Sparse gradients: from the caller's rows to distinct ones in order. */
#include <stdlib.h>

#include "optimizer/optimizer.h"

struct entry {
  size_t row, place;
};

/* A radix sort: linear, and stable, so repeats are summed in the order given.
 * Returns whichever of the two arrays ends up sorted. */
static struct entry *sort(struct entry *from, struct entry *to, size_t count,
                          size_t last_row) {
  for (unsigned shift = 0; shift < 64 && last_row >> shift; shift += 8) {
    size_t next[256 + 1] = {};
    for (size_t i = 0; i < count; i++)
      next[(from[i].row >> shift & 255) + 1]++;
    for (size_t digit = 1; digit < 256; digit++)
      next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
      to[next[from[i].row >> shift & 255]++] = from[i];
    struct entry *sorted = to;
    to = from;
    from = sorted;
  }
  return from;
}

static bool reserve(struct sparse *sparse, size_t size) {
  if (size > sparse->scratch_size) {
    free(sparse->scratch);
    sparse->scratch = malloc(size + size / 4);
    sparse->scratch_size = sparse->scratch ? size + size / 4 : 0;
  }
  return sparse->scratch;
}

gradstep_status gradstep_coalesce(gradstep_optimizer *opt, struct tensor *t) {
  struct sparse *sparse = &t->sparse;
  const size_t count = sparse->row_count, width = sparse->width,
               rows = t->count / width;
  const gradstep_type type = compute_type(t->type);
  const size_t sum_size = width * type_size(type),
               row_size = width * type_size(t->gradient_type);
  t->length = 0;
  if (!count)
    return GRADSTEP_OK;
  if (!reserve(sparse,
               count * 2 * sizeof(struct entry) + MIN(count, rows) * sum_size))
    return OUT_OF_MEMORY(opt, "%zu sparse rows of " NAME, count, t->name);

  struct entry *entries = sparse->scratch, *spare = entries + count;
  char *sums = (char *)(spare + count);
  for (size_t i = 0; i < count; i++) {
    entries[i] = (struct entry){sparse->rows[i], i};
    if (entries[i].row >= rows)
      return REFUSE(&opt->why,
                    "row %zu, at place %zu in the list, is out of range: " NAME
                    " has %zu rows",
                    entries[i].row, i, t->name, rows);
  }
  const struct entry *sorted = sort(entries, spare, count, rows - 1);

  const struct kernels *kernels = gradstep_kernels(type);
  sparse->distinct = (size_t *)(sorted == entries ? spare : entries);
  size_t distinct = 0;
  for (size_t i = 0; i < count; i++) {
    const bool repeat = i && sorted[i].row == sorted[i - 1].row;
    if (!repeat)
      sparse->distinct[distinct++] = sorted[i].row;
    kernels->convert(sums + (distinct - 1) * sum_size, type,
                     (const char *)t->gradient + sorted[i].place * row_size,
                     t->gradient_type, width, repeat);
  }
  t->values = sums;
  t->length = distinct * width;
  return GRADSTEP_OK;
}

size_t gradstep_row_at_cut(const struct tensor *t, size_t element) {
  const size_t width = t->sparse.width, *rows = t->sparse.distinct;
  size_t at = divide_up(element, width);
  /* Two threads must not pack the same block. */
  if (at && t->state.storage.features & BYTE_STATE)
    while (at < t->length / width &&
           ((rows[at - 1] + 1) * width - 1) / GRADSTEP_BLOCK ==
               rows[at] * width / GRADSTEP_BLOCK)
      at++;
  return at;
}
