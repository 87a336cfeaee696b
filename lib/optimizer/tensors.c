/* Adding tensors, and binding them to the caller's arrays. */
#include <stdlib.h>
#include <string.h>

#include "optimizer/optimizer.h"

/* Pieces are fixed by a tensor's length alone, so the norm's bits are too. */
constexpr size_t LEAST_PIECE = 32 * GRADSTEP_BLOCK;
constexpr size_t MOST_PIECES = 1024;

static struct range range_of(const void *array, size_t count,
                             gradstep_type type) {
  const uint64_t begin = (uintptr_t)array;
  return (struct range){.begin = begin,
                        .end = begin + (array ? count * type_size(type) : 0)};
}

static void move_range(struct range **set, struct range *range, struct range to,
                       struct tensor *owner) {
  gradstep_ranges_remove(set, range);
  *range = to;
  range->owner = owner;
  gradstep_ranges_insert(set, range);
}

static gradstep_status check_apart(gradstep_optimizer *opt, const char *what,
                                   struct range range, const struct range *set,
                                   const char *others,
                                   const struct range *except) {
  const struct range *found = gradstep_ranges_find(set, &range, except);
  return found ? REFUSE(&opt->why, "%s would overlap the %s of " NAME, what,
                        others, ((const struct tensor *)found->owner)->name)
               : GRADSTEP_OK;
}

static gradstep_status check_weights(gradstep_optimizer *opt,
                                     const void *weights, gradstep_type type,
                                     size_t count, const struct range *old) {
  TRY(check_array(&opt->why, "the weights", weights, type, count));
  const struct range range = range_of(weights, count, type);
  TRY(check_apart(opt, "the weights", range, opt->weights, "weights", old));
  return check_apart(opt, "the weights", range, opt->gradients, "gradient",
                     nullptr);
}

static gradstep_status check_gradient(gradstep_optimizer *opt,
                                      const void *gradient, gradstep_type type,
                                      size_t count) {
  TRY(check_array(&opt->why, "the gradient", gradient, type, count));
  return check_apart(opt, "the gradient", range_of(gradient, count, type),
                     opt->weights, "weights", nullptr);
}

/* Puts the tensor's name in front of the sentence for a failure. */
static gradstep_status about(gradstep_optimizer *opt, const char *name,
                             gradstep_status status) {
  return status ? FAIL(&opt->why, status, "tensor " NAME ": %s", name,
                       opt->why.text)
                : GRADSTEP_OK;
}

static void bind_weights(gradstep_optimizer *opt, struct tensor *t,
                         void *weights) {
  t->state.storage.weights = weights;
  move_range(&opt->weights, &t->weights_range,
             range_of(weights, t->count, t->type), t);
}

/* `width` is 0 for a dense gradient. */
static void bind_gradient(gradstep_optimizer *opt, struct tensor *t,
                          void *gradient, size_t count, size_t width) {
  opt->sparse_count -= t->sparse.width != 0;
  opt->sparse_count += width != 0;
  t->sparse.width = width;
  t->gradient = t->values = gradient;
  t->active = gradient || width;
  t->length = gradient ? count : 0;
  move_range(&opt->gradients, &t->gradient_range,
             range_of(gradient, count, t->gradient_type), t);
  if (opt->gradient_sharing == SHARED ||
      gradstep_ranges_find(opt->gradients, &t->gradient_range,
                           &t->gradient_range))
    opt->gradient_sharing = UNKNOWN;
}

bool gradstep_gradients_shared(gradstep_optimizer *opt) {
  if (opt->gradient_sharing == UNKNOWN) {
    opt->gradient_sharing = APART;
    for (size_t i = 0; i < opt->tensor_count && opt->gradient_sharing == APART;
         i++) {
      const struct range *range = &opt->tensors[i]->gradient_range;
      if (gradstep_ranges_find(opt->gradients, range, range))
        opt->gradient_sharing = SHARED;
    }
  }
  return opt->gradient_sharing == SHARED;
}

static gradstep_status check_shard(gradstep_optimizer *opt,
                                   const gradstep_tensor *d) {
  TRY(check_count(&opt->why, d->total));
  if (d->first > d->total || d->count > d->total - d->first)
    return REFUSE(&opt->why,
                  "a shard of %zu from %zu doesn't fit in a total of %zu",
                  d->count, d->first, d->total);
  const size_t end = d->first + d->count;
  if (d->count &&
      (d->first % GRADSTEP_BLOCK || (end < d->total && end % GRADSTEP_BLOCK)))
    return REFUSE(
        &opt->why,
        "shards must meet at multiples of %d, and this one is from %zu to %zu",
        GRADSTEP_BLOCK, d->first, end);
  return GRADSTEP_OK;
}

static gradstep_status check_new(gradstep_optimizer *opt,
                                 const gradstep_tensor *d) {
  if (gradstep_ranges_owner(opt->names, d->name))
    return REFUSE(&opt->why, "that name has already been added");
  TRY(check_weights(opt, d->weights, d->type, d->count, nullptr));
  TRY(check_gradient(opt, d->gradient, d->gradient_type,
                     d->gradient ? d->count : 0));
  if (compute_type(d->type) != compute_type(d->gradient_type))
    return REFUSE(
        &opt->why,
        "%s weights can't have a %s gradient: f64 mixes with no other type",
        type_name(d->type), type_name(d->gradient_type));
  if (d->gradient &&
      overlap(d->weights, d->count * type_size(d->type), d->gradient,
              d->count * type_size(d->gradient_type)))
    return REFUSE(&opt->why, "the weights overlap their own gradient");
  return check_shard(opt, d);
}

static bool reserve(gradstep_optimizer *opt, size_t pieces) {
  struct tensor **tensors =
      gradstep_grow(opt->tensors, &opt->tensor_capacity, opt->tensor_count + 1,
                    sizeof(struct tensor *));
  if (!tensors)
    return false;
  opt->tensors = tensors;
  struct squares *squares =
      gradstep_grow(opt->squares, &opt->piece_capacity,
                    opt->piece_count + pieces, sizeof *squares);
  if (squares)
    opt->squares = squares;
  return squares;
}

static gradstep_status insert(gradstep_optimizer *opt, const gradstep_tensor *d,
                              struct group *group) {
  const size_t piece =
      MAX(LEAST_PIECE, round_up(divide_up(d->count, MOST_PIECES), LEAST_PIECE));
  const size_t pieces = divide_up(d->count, piece),
               name_size = strlen(d->name) + 1;
  struct tensor *t =
      reserve(opt, pieces) ? calloc(1, sizeof *t + name_size) : nullptr;
  if (!t)
    return OUT_OF_MEMORY(opt, "the tensor " NAME, d->name);
  memcpy(t->name, d->name, name_size);
  t->count = d->count;
  t->total = d->total;
  t->type = d->type;
  t->gradient_type = d->gradient_type;
  t->state.storage = (struct storage){.weights = d->weights, .first = d->first};
  struct state state;
  const gradstep_status status = gradstep_create_state(opt, t, group, &state);
  if (status) {
    free(t);
    return status;
  }

  gradstep_replace_state(opt, t, &state);
  t->piece = piece;
  t->first_piece = opt->piece_count;
  opt->piece_count += pieces;
  opt->weight_count += t->count;
  t->index = opt->tensor_count++;
  opt->tensors[t->index] = t;
  t->named = gradstep_range_of_name(t->name, t);
  gradstep_ranges_insert(&opt->names, &t->named);
  bind_weights(opt, t, d->weights);
  bind_gradient(opt, t, d->gradient, d->count, 0);
  return GRADSTEP_OK;
}

static gradstep_status check_description(gradstep_optimizer *opt,
                                         const gradstep_tensor *d) {
  if (!d)
    return REFUSE(&opt->why, "the gradstep_tensor is NULL");
  return d->size >= SIZE_THROUGH(gradstep_tensor, total)
             ? GRADSTEP_OK
             : REFUSE(
                   &opt->why,
                   "the tensor's size must be sizeof(gradstep_tensor), not %zu",
                   d->size);
}

gradstep_status gradstep_add(gradstep_optimizer *opt,
                             const gradstep_tensor *tensor) {
  TRY(check_unswapped(opt));
  TRY(check_description(opt, tensor));
  gradstep_tensor d = *tensor;
  if (!d.gradient_type)
    d.gradient_type = d.type;
  if (!d.first && !d.total)
    d.total = d.count;
  struct group *group;
  TRY(gradstep_check_name(&opt->why, "tensor", d.name));
  TRY(about(opt, d.name, gradstep_find_group(opt, d.group, &group)));
  TRY(about(opt, d.name, check_new(opt, &d)));
  return insert(opt, &d, group);
}

static gradstep_status add_plain(gradstep_optimizer *opt, const char *name,
                                 void *weights, void *gradient, size_t count,
                                 gradstep_type type) {
  TRY(check_optimizer(opt));
  TRY(gradstep_check_name(&opt->why, "tensor", name));
  TRY(about(opt, name,
            check_array(&opt->why, "the gradient", gradient, type, count)));
  return gradstep_add(opt, &(gradstep_tensor){.size = sizeof(gradstep_tensor),
                                              .name = name,
                                              .weights = weights,
                                              .gradient = gradient,
                                              .count = count,
                                              .type = type});
}

gradstep_status gradstep_add_f32(gradstep_optimizer *opt, const char *name,
                                 float *weights, float *gradient,
                                 size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_F32);
}

gradstep_status gradstep_add_f64(gradstep_optimizer *opt, const char *name,
                                 double *weights, double *gradient,
                                 size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_F64);
}

gradstep_status gradstep_add_bf16(gradstep_optimizer *opt, const char *name,
                                  uint16_t *weights, uint16_t *gradient,
                                  size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_BF16);
}

gradstep_status gradstep_add_f16(gradstep_optimizer *opt, const char *name,
                                 uint16_t *weights, uint16_t *gradient,
                                 size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_F16);
}

void gradstep_free_tensor(gradstep_optimizer *opt, struct tensor *tensor) {
  gradstep_free_state(opt, &tensor->state);
  free(tensor->sparse.scratch);
  free(tensor->parked);
  free(tensor);
}

gradstep_status gradstep_find_tensor(gradstep_optimizer *opt, const char *name,
                                     struct tensor **tensor) {
  TRY(check_optimizer(opt));
  TRY(gradstep_check_name(&opt->why, "tensor", name));
  *tensor = gradstep_ranges_owner(opt->names, name);
  return *tensor ? GRADSTEP_OK
                 : REFUSE(&opt->why, "there is no tensor named " NAME, name);
}

size_t gradstep_tensor_count(const gradstep_optimizer *opt) {
  return opt ? opt->tensor_count : 0;
}

gradstep_status gradstep_tensor_index(gradstep_optimizer *opt,
                                      const char *tensor, size_t *index) {
  struct tensor *t;
  TRY(gradstep_find_tensor(opt, tensor, &t));
  if (!index)
    return REFUSE(&opt->why, "the pointer for the index is NULL");
  *index = t->index;
  return GRADSTEP_OK;
}

gradstep_status gradstep_tensor_at(gradstep_optimizer *opt, size_t index,
                                   gradstep_tensor *tensor) {
  TRY(check_optimizer(opt));
  TRY(check_description(opt, tensor));
  if (index >= opt->tensor_count)
    return REFUSE(&opt->why,
                  "there is no tensor at index %zu: %zu have been added", index,
                  opt->tensor_count);
  const struct tensor *t = opt->tensors[index];
  const struct group *group = t->state.group;
  *tensor = (gradstep_tensor){.size = tensor->size,
                              .name = t->name,
                              .weights = t->state.storage.weights,
                              .gradient = t->gradient,
                              .count = t->count,
                              .type = t->type,
                              .gradient_type = t->gradient_type,
                              .group = group->index ? group->name : nullptr,
                              .first = t->state.storage.first,
                              .total = t->total};
  return GRADSTEP_OK;
}

gradstep_status gradstep_bind_weights(gradstep_optimizer *opt,
                                      const char *tensor, void *weights) {
  struct tensor *t;
  TRY(check_unswapped(opt));
  TRY(gradstep_find_tensor(opt, tensor, &t));
  TRY(about(opt, tensor,
            check_weights(opt, weights, t->type, t->count, &t->weights_range)));
  bind_weights(opt, t, weights);
  return GRADSTEP_OK;
}

gradstep_status gradstep_bind_gradient(gradstep_optimizer *opt,
                                       const char *tensor, void *gradient) {
  struct tensor *t;
  TRY(gradstep_find_tensor(opt, tensor, &t));
  TRY(about(opt, tensor,
            check_gradient(opt, gradient, t->gradient_type,
                           gradient ? t->count : 0)));
  bind_gradient(opt, t, gradient, t->count, 0);
  return GRADSTEP_OK;
}

static gradstep_status check_rows(gradstep_optimizer *opt,
                                  const struct tensor *t, const size_t *rows,
                                  size_t row_count, const void *values,
                                  size_t width) {
  if (!width || t->count % width)
    return REFUSE(&opt->why, "its %zu weights are not whole rows of width %zu",
                  t->count, width);
  if (row_count > MAX_COUNT / width)
    return REFUSE(
        &opt->why,
        "%zu rows of width %zu are too many: their size would overflow",
        row_count, width);
  if (row_count && !rows)
    return REFUSE(&opt->why, "the pointer to the rows is NULL");
  return check_gradient(opt, values, t->gradient_type, row_count * width);
}

gradstep_status gradstep_bind_rows(gradstep_optimizer *opt, const char *tensor,
                                   const size_t *rows, size_t row_count,
                                   void *values, size_t width) {
  struct tensor *t;
  TRY(gradstep_find_tensor(opt, tensor, &t));
  TRY(about(opt, tensor, check_rows(opt, t, rows, row_count, values, width)));
  bind_gradient(opt, t, values, row_count * width, width);
  t->sparse.rows = rows;
  t->sparse.row_count = row_count;
  return GRADSTEP_OK;
}
