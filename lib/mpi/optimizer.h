/* The handle, and what the files of libgradstep-mpi share about it. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "base/ranges.h"
#include "gradstep_mpi.h"
#include "layout.h"

#include <string.h>

/* Room for two quoted facts, each with two names of the greatest length. */
constexpr size_t SENTENCE_SIZE = 5 * GRADSTEP_MAX_NAME;

/* A whole tensor. The local optimizer has its shard at the same index. */
typedef struct {
  char *name;
  const char *group; /* the local optimizer's copy, as of the last refresh */
  char *weights, *gradient;
  size_t count;
  gradstep_type type, gradient_type;
  layout layout;
  run shard;   /* this rank's */
  float *mean; /* of the shard, if the gradient is too narrow to hold it */
  uint64_t identity;       /* a digest of name, types and count */
  uint64_t weights_digest; /* when weights were last compared */
  struct range by_name, weights_at, gradient_at;
} tensor;

struct gradstep_mpi {
  gradstep_optimizer *local;
  const gradstep_algorithm *algorithm;
  MPI_Comm comm;
  int rank, ranks;

  tensor **tensors;
  size_t tensor_count, tensor_capacity;
  struct range *names, *weights, *gradients; /* sets of the tensors' ranges */
  size_t *holdings;      /* the weights in each rank's shards */
  unsigned types_in_use; /* a bit for each gradstep_type */

  struct note *notes;        /* every rank's, from the last meeting */
  struct exchange *exchange; /* the arguments of a collective */
  char *bucket;              /* what the other ranks send lands here */
  size_t bucket_size;

  bool gradients_unchecked; /* they may overlap one another */
  bool weights_unchecked;   /* weights may differ between ranks */
  bool swapped;             /* the averages are in the weights */
  bool saw_nonfinite;       /* in its own share of the last sum */
  bool broken;              /* MPI has failed */

  char error[SENTENCE_SIZE];
  uint64_t local_error_seen; /* a digest of gradstep_error, as of `error` */
};

/* Records a sentence in `opt`, or for this thread if that is NULL. */
[[gnu::format(__printf__, 3, 4)]]
gradstep_status gradstep_mpi_fail(gradstep_mpi *opt, gradstep_status status,
                                  const char *format, ...);

/* Passes on a status from the local optimizer, with its sentence. */
gradstep_status gradstep_mpi_adopt(gradstep_mpi *opt, gradstep_status status);

/* Passes on the result of an MPI function. An error breaks the optimizer. */
gradstep_status gradstep_mpi_check(gradstep_mpi *opt, const char *function,
                                   int code);
#define CALL_MPI(opt, function, ...)                                           \
  gradstep_mpi_check(opt, #function, function(__VA_ARGS__))

/* The later of gradstep_mpi_error and the local optimizer's gradstep_error. */
const char *gradstep_mpi_latest_error(const gradstep_mpi *opt);

gradstep_status gradstep_mpi_refuse_null(void);

/* Refuses an argument that rank 0 needs, if that rank has not `given` it. */
gradstep_status gradstep_mpi_root_needs(gradstep_mpi *opt, bool given,
                                        const char *argument);

/* Passes on an errno value, or 0, from trying to `verb` a file. */
gradstep_status gradstep_mpi_file_status(gradstep_mpi *opt, const char *verb,
                                         const char *path, int error);

/* Whether one of the local optimizer's switches is on. */
static inline bool is_on(gradstep_mpi *opt, const char *setting) {
  double value;
  return gradstep_get(opt->local, setting, &value) == GRADSTEP_OK && value != 0;
}

static inline uint64_t digest_text(const char *text) {
  return gradstep_hash(text, strlen(text), 0);
}
