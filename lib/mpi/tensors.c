/* Adding and binding whole tensors, and handing their shards on. */
#include "tensors.h"

#include <stdlib.h>

static void *shard_in(char *array, gradstep_type type, run shard) {
  return shard.count ? array + shard.first * gradstep_type_size(type) : nullptr;
}

static void *shard_weights(const tensor *t) {
  return shard_in(t->weights, t->type, t->shard);
}

/* Where the local optimizer finds the mean gradient. An empty shard is given
 * some address too, so that it counts the tensor's steps. */
static void *shard_gradient(const tensor *t) {
  static double nothing;
  if (!t->gradient)
    return nullptr;
  if (t->shard.count == 0)
    return &nothing;
  return t->mean ? t->mean : shard_in(t->gradient, t->gradient_type, t->shard);
}

static struct range range_of(const tensor *t, const void *array,
                             gradstep_type type) {
  uint64_t begin = (uintptr_t)array;
  uint64_t bytes = array ? t->count * gradstep_type_size(type) : 0;
  return (struct range){
      .begin = begin, .end = begin + bytes, .owner = (void *)t};
}

/* Enters a tensor's arrays in the sets by which overlaps are found. */
static void enter(gradstep_mpi *opt, tensor *t) {
  t->weights_at = range_of(t, t->weights, t->type);
  t->gradient_at = range_of(t, t->gradient, t->gradient_type);
  gradstep_ranges_insert(&opt->weights, &t->weights_at);
  gradstep_ranges_insert(&opt->gradients, &t->gradient_at);
}

static void withdraw(gradstep_mpi *opt, tensor *t) {
  gradstep_ranges_remove(&opt->weights, &t->weights_at);
  gradstep_ranges_remove(&opt->gradients, &t->gradient_at);
}

static gradstep_status check_apart(gradstep_mpi *opt, const char *role,
                                   const struct range *array,
                                   const char *others,
                                   const struct range *set) {
  const struct range *found = gradstep_ranges_find(set, array, array);
  if (!found)
    return GRADSTEP_OK;
  const tensor *t = array->owner, *other = found->owner;
  return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                           "the %s of \"%s\" and the %s of \"%s\" overlap",
                           role, t->name, others, other->name);
}

/* For a tensor that has been entered. */
static gradstep_status check_overlaps(gradstep_mpi *opt, const tensor *t) {
  TRY(check_apart(opt, "weights", &t->weights_at, "weights", opt->weights));
  TRY(check_apart(opt, "weights", &t->weights_at, "gradient", opt->gradients));
  return check_apart(opt, "gradient", &t->gradient_at, "weights", opt->weights);
}

gradstep_status gradstep_mpi_check_gradients(gradstep_mpi *opt) {
  for (size_t i = 0; i < opt->tensor_count && opt->gradients_unchecked; i++)
    TRY(check_apart(opt, "gradient", &opt->tensors[i]->gradient_at, "gradient",
                    opt->gradients));
  opt->gradients_unchecked = false;
  return GRADSTEP_OK;
}

static gradstep_status check_array(gradstep_mpi *opt, const tensor *t,
                                   const char *role, const void *array,
                                   gradstep_type type) {
  size_t size = gradstep_type_size(type);
  if (size == 0)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "\"%s\" has an unknown type, %d, for its %s",
                             t->name, (int)type, role);
  if (t->count > MAX_COUNT || t->count * size > UINTPTR_MAX - (uintptr_t)array)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "\"%s\" has too many elements: %zu", t->name,
                             t->count);
  if ((uintptr_t)array % size != 0)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "\"%s\" needs its %s aligned to %zu bytes",
                             t->name, role, size);
  return GRADSTEP_OK;
}

/* The local optimizer sees only a shard, which may be empty. */
static gradstep_status check_arrays(gradstep_mpi *opt, const tensor *t,
                                    const void *weights, const void *gradient) {
  if (!weights && t->count > 0)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "the weights of \"%s\" are NULL", t->name);
  TRY(check_array(opt, t, "weights", weights, t->type));
  return check_array(opt, t, "gradient", gradient, t->gradient_type);
}

/* What is wrong with a request to add a tensor, or NULL. */
static const char *fault_in(gradstep_mpi *opt, const gradstep_tensor *whole) {
  if (!whole)
    return "the tensor is NULL";
  if (whole->size < SIZE_THROUGH(gradstep_tensor, total))
    return "the tensor's size must be set to sizeof(gradstep_tensor)";
  if (!whole->name)
    return "the tensor's name is NULL";
  if (whole->first != 0 || whole->total != 0)
    return "first and total must be 0: every rank adds the whole tensor";
  if (opt->tensor_count != gradstep_tensor_count(opt->local))
    return "a tensor was added to the local optimizer: use gradstep_mpi_add";
  return nullptr;
}

static bool make_room(gradstep_mpi *opt) {
  if (opt->tensor_count < opt->tensor_capacity)
    return true;
  size_t capacity = 2 * opt->tensor_capacity + 16;
  tensor **tensors = realloc(opt->tensors, capacity * sizeof(tensor *));
  if (!tensors)
    return false;
  opt->tensors = tensors;
  opt->tensor_capacity = capacity;
  return true;
}

static gradstep_status out_of_memory(gradstep_mpi *opt, const char *name) {
  return gradstep_mpi_fail(opt, GRADSTEP_NO_MEMORY, "out of memory for \"%s\"",
                           name);
}

static gradstep_status add_shard(gradstep_mpi *opt, tensor *t,
                                 const char *group) {
  TRY(check_overlaps(opt, t));
  size_t last_lead =
      opt->tensor_count ? opt->tensors[opt->tensor_count - 1]->layout.lead : 0;
  t->layout = gradstep_mpi_deal(t->count, opt->holdings, opt->ranks, last_lead);
  t->shard = gradstep_mpi_shard(&t->layout, opt->rank);
  bool widened = opt->ranks > 1 && gradstep_type_size(t->gradient_type) == 2;
  if (widened && t->shard.count > 0) {
    t->mean = calloc(t->shard.count, sizeof *t->mean);
    if (!t->mean)
      return out_of_memory(opt, t->name);
  }

  gradstep_tensor shard = {
      .size = sizeof shard,
      .name = t->name,
      .weights = shard_weights(t),
      .gradient = shard_gradient(t),
      .count = t->shard.count,
      .type = t->type,
      .gradient_type = widened ? GRADSTEP_F32 : t->gradient_type,
      .group = group,
      .first = t->shard.first,
      .total = t->count,
  };
  return gradstep_mpi_adopt(opt, gradstep_add(opt->local, &shard));
}

/* The part of adding that can't fail. */
static void keep(gradstep_mpi *opt, tensor *t) {
  opt->tensors[opt->tensor_count++] = t;
  t->identity = scramble(scramble(digest_text(t->name) ^ t->count) ^
                         (t->type << 8 | t->gradient_type));
  t->by_name = gradstep_range_of_name(t->name, t);
  gradstep_ranges_insert(&opt->names, &t->by_name);
  for (int rank = 0; rank < opt->ranks; rank++)
    opt->holdings[rank] += gradstep_mpi_shard(&t->layout, rank).count;
  opt->types_in_use |= 1u << t->type | 1u << t->gradient_type;
  opt->gradients_unchecked = opt->weights_unchecked = true;
}

static void free_tensor(tensor *t) {
  free(t->mean);
  free(t);
}

void gradstep_mpi_free_tensors(gradstep_mpi *opt) {
  for (size_t i = 0; i < opt->tensor_count; i++)
    free_tensor(opt->tensors[i]);
  free(opt->tensors);
}

gradstep_status gradstep_mpi_add(gradstep_mpi *opt,
                                 const gradstep_tensor *whole) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  const char *fault = fault_in(opt, whole);
  if (fault)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID, "%s", fault);
  size_t name_size = strlen(whole->name) + 1;
  tensor *t = make_room(opt) ? malloc(sizeof *t + name_size) : nullptr;
  if (!t)
    return out_of_memory(opt, whole->name);
  *t = (tensor){
      .name = memcpy(t + 1, whole->name, name_size),
      .weights = whole->weights,
      .gradient = whole->gradient,
      .count = whole->count,
      .type = whole->type,
      .gradient_type =
          whole->gradient_type ? whole->gradient_type : whole->type,
  };

  gradstep_status status = check_arrays(opt, t, t->weights, t->gradient);
  if (status == GRADSTEP_OK) {
    enter(opt, t);
    status = add_shard(opt, t, whole->group);
    if (status != GRADSTEP_OK)
      withdraw(opt, t);
  }
  if (status == GRADSTEP_OK)
    keep(opt, t);
  else
    free_tensor(t);
  return status;
}

static gradstep_status add_plain(gradstep_mpi *opt, const char *name,
                                 void *weights, void *gradient, size_t count,
                                 gradstep_type type) {
  if (opt && name && !gradient && count > 0)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "the gradient of \"%s\" is NULL", name);
  return gradstep_mpi_add(opt, &(gradstep_tensor){
                                   .size = sizeof(gradstep_tensor),
                                   .name = name,
                                   .weights = weights,
                                   .gradient = gradient,
                                   .count = count,
                                   .type = type,
                               });
}

gradstep_status gradstep_mpi_add_f32(gradstep_mpi *opt, const char *name,
                                     float *weights, float *gradient,
                                     size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_F32);
}

gradstep_status gradstep_mpi_add_f64(gradstep_mpi *opt, const char *name,
                                     double *weights, double *gradient,
                                     size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_F64);
}

gradstep_status gradstep_mpi_add_bf16(gradstep_mpi *opt, const char *name,
                                      uint16_t *weights, uint16_t *gradient,
                                      size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_BF16);
}

gradstep_status gradstep_mpi_add_f16(gradstep_mpi *opt, const char *name,
                                     uint16_t *weights, uint16_t *gradient,
                                     size_t count) {
  return add_plain(opt, name, weights, gradient, count, GRADSTEP_F16);
}

static void point(gradstep_mpi *opt, tensor *t, char **array, void *to) {
  withdraw(opt, t);
  *array = to;
  enter(opt, t);
}

static gradstep_status bind_shard(gradstep_mpi *opt, const tensor *t,
                                  bool weights) {
  TRY(check_overlaps(opt, t));
  return gradstep_mpi_adopt(
      opt,
      weights ? gradstep_bind_weights(opt->local, t->name, shard_weights(t))
              : gradstep_bind_gradient(opt->local, t->name, shard_gradient(t)));
}

/* Binds a tensor's weights, or else its gradient. */
static gradstep_status bind(gradstep_mpi *opt, const char *name, bool weights,
                            void *to) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  if (!name)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "the tensor's name is NULL");
  tensor *t = gradstep_ranges_owner(opt->names, name);
  if (!t)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "there is no tensor named \"%s\"", name);
  TRY(check_arrays(opt, t, weights ? to : t->weights,
                   weights ? t->gradient : to));

  char **array = weights ? &t->weights : &t->gradient, *old = *array;
  point(opt, t, array, to);
  gradstep_status status = bind_shard(opt, t, weights);
  if (status != GRADSTEP_OK)
    point(opt, t, array, old);
  else if (to != old)
    *(weights ? &opt->weights_unchecked : &opt->gradients_unchecked) = true;
  return status;
}

gradstep_status gradstep_mpi_bind_weights(gradstep_mpi *opt, const char *name,
                                          void *weights) {
  return bind(opt, name, true, weights);
}

gradstep_status gradstep_mpi_bind_gradient(gradstep_mpi *opt, const char *name,
                                           void *gradient) {
  return bind(opt, name, false, gradient);
}

gradstep_status gradstep_mpi_refresh_tensors(gradstep_mpi *opt) {
  for (size_t i = 0; i < gradstep_tensor_count(opt->local); i++) {
    gradstep_tensor shard = {.size = sizeof shard};
    TRY(gradstep_mpi_adopt(opt, gradstep_tensor_at(opt->local, i, &shard)));
    tensor *t = i < opt->tensor_count ? opt->tensors[i] : nullptr;
    if (!t || shard.weights != shard_weights(t) ||
        shard.gradient != shard_gradient(t))
      return gradstep_mpi_fail(
          opt, GRADSTEP_INVALID,
          "\"%s\" was added or bound through the local optimizer: use the "
          "functions of gradstep_mpi.h",
          shard.name);
    t->group = shard.group;
  }
  return GRADSTEP_OK;
}
