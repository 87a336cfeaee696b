/* A job's arrays: their layout and their contents.
 *
 * Gradients are constant and of size 0.05 to 0.15, so however often a step is
 * repeated, moments settle at normal values and weights move only linearly. */
#include "bench.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

constexpr int LINE = 64;
constexpr int PAGE = 4096;
constexpr int TILE = 4093; /* a prime */

static uint32_t draw(uint64_t *seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*seed >> 32);
}

/* Arrays are filled by repeating a tile, which is as fast as memory. */
static void *random_tile(gradstep_type type, uint64_t seed) {
  size_t width = gradstep_type_size(type);
  char *tile = allocate(TILE * width);
  for (size_t i = 0; i < TILE; i++) {
    double size = 0.05 + 0.1 * draw(&seed) / UINT32_MAX;
    double wide = draw(&seed) & 1 ? size : -size;
    float narrow = (float)wide;
    if (type == GRADSTEP_F64)
      memcpy(tile + i * width, &wide, width);
    else
      must(gradstep_convert(tile + i * width, type, &narrow, GRADSTEP_F32, 1),
           nullptr);
  }
  return tile;
}

static void fill(struct workload *work, int role, const void *tile,
                 size_t count) {
  for (size_t i = 0; i < count; i += TILE)
    memcpy(element(work, role, i), tile,
           (count - i < TILE ? count - i : TILE) * work->arrays[role].width);
}

/* Each tensor starts on a cache line and none touches the next, as if they had
 * been allocated one by one. */
static void lay_out_tensors(struct workload *work) {
  const struct shape *shape = work->job.shape;
  size_t line = LINE / gradstep_type_size(work->job.type);
  work->tensor_count = shape->tensors;
  work->tensors = allocate(shape->tensors * sizeof *work->tensors);
  for (size_t i = 0; i < shape->tensors; i++) {
    size_t count = shape->count_at ? shape->count_at(i) : shape->count;
    work->tensors[i] = (struct extent){work->length, count};
    work->length += (count / line + 1) * line;
    work->updated += count;
  }
  if (has(work, SPARSE))
    work->updated = (size_t)SPARSE_ROWS * SPARSE_WIDTH;
}

static size_t width_of(const struct workload *work, int role) {
  size_t weight = gradstep_type_size(work->job.type);
  size_t full = weight < sizeof(float) ? sizeof(float) : weight;
  size_t states = rules[work->job.rule].states + has(work, OTHER_OPTIONS);
  if (role == WEIGHTS || role == GRADIENT)
    return weight;
  if (role == EXTRA)
    return has(work, AVERAGE) ? full : has_masters(work) ? weight : 0;
  if ((size_t)role - STATE >= states)
    return 0;
  return has(work, STATE_8) ? 1 : has(work, STATE_16) ? 2 : full;
}

/* Tidy arrays start on cache lines, each at its own place in a page. */
static void allocate_array(struct workload *work, int role) {
  struct array *array = &work->arrays[role];
  array->width = width_of(work, role);
  array->allocation = allocate(work->length * array->width + 2 * (size_t)PAGE);
  size_t offset = PAGE - (uintptr_t)array->allocation % PAGE;
  if (!has(work, PAGE_ALIGNED))
    offset += (size_t)role * 10 * LINE;
  if (has(work, MISALIGNED))
    offset += (2 * (size_t)role + 1) * array->width;
  array->data = (char *)array->allocation + offset;
}

struct workload *workload_create(struct job job, size_t threads) {
  struct workload *work = allocate(sizeof *work);
  *work = (struct workload){.job = job, .threads = threads};
  /* With a small eps Adam ignores scale, and a wrong clip would go unseen. */
  work->eps = has(work, CLIP) ? 1e-4 : 1e-8;
  work->gradient_tile = random_tile(job.type, 1);
  lay_out_tensors(work);
  for (int role = 0; role < ARRAY_ROLES; role++)
    allocate_array(work, role);
  fill(work, GRADIENT, work->gradient_tile,
       has(work, SPARSE) ? work->updated : work->length);
  workload_rewind(work);
  return work;
}

void workload_destroy(struct workload *work) {
  if (!work)
    return;
  for (int role = 0; role < ARRAY_ROLES; role++)
    free(work->arrays[role].allocation);
  free(work->gradient_tile);
  free(work->tensors);
  free(work);
}

void workload_rewind(struct workload *work) {
  void *tile = random_tile(work->job.type, 2);
  fill(work, WEIGHTS, tile, work->length);
  if (has(work, AVERAGE))
    fill(work, EXTRA, tile, work->length);
  free(tile);
  work->row_seed = 3;
  if (workload_needs_backward(work))
    workload_backward(work);
}

void workload_clear_state(struct workload *work) {
  for (int role = has(work, AVERAGE) ? STATE : EXTRA; role < ARRAY_ROLES;
       role++)
    memset(work->arrays[role].data, 0, work->length * work->arrays[role].width);
}

bool workload_needs_backward(const struct workload *work) {
  return has(work, ZERO | SPARSE);
}

void workload_backward(struct workload *work) {
  if (has(work, SPARSE))
    for (size_t i = 0; i < SPARSE_ROWS; i++)
      work->rows[i] =
          draw(&work->row_seed) % (work->tensors[0].count / SPARSE_WIDTH);
  else
    fill(work, GRADIENT, work->gradient_tile, work->length);
}

void workload_thin(struct workload *work) {
  uint64_t seed = 4;
  size_t width = work->arrays[GRADIENT].width;
  for (size_t i = 0; i < TILE; i++)
    if (draw(&seed) % 100)
      memset((char *)work->gradient_tile + i * width, 0, width);
  workload_backward(work);
}

size_t workload_traffic(const struct workload *work) {
  size_t bytes = 0;
  for (int role = 0; role < ARRAY_ROLES; role++)
    bytes += work->arrays[role].width *
             (role == GRADIENT ? 1U + has(work, CLIP) + has(work, ZERO) : 2U);
  return bytes;
}

double workload_value(const struct workload *work, int role, size_t index) {
  const void *value = element(work, role, index);
  if (work->job.type == GRADSTEP_F64)
    return *(const double *)value;
  float narrow = 0;
  must(gradstep_convert(&narrow, GRADSTEP_F32, value, work->job.type, 1),
       nullptr);
  return narrow;
}

static void take_share(const struct workload *work, piece_function *piece,
                       const void *context, size_t thread, size_t threads) {
  for (size_t i = 0; i < work->tensor_count; i++) {
    struct extent tensor = work->tensors[i];
    size_t share = tensor.count / threads / LINE * LINE;
    size_t before = thread * share;
    piece(context, tensor.first + before,
          thread + 1 == threads ? tensor.count - before : share);
  }
}

void workload_share(const struct workload *work, piece_function *piece,
                    const void *context) {
  if (work->threads == 1 || work->updated < WORTH_SHARING) {
    take_share(work, piece, context, 0, 1);
    return;
  }
#pragma omp parallel num_threads((int)work->threads)
  take_share(work, piece, context, (size_t)omp_get_thread_num(),
             (size_t)omp_get_num_threads());
}
