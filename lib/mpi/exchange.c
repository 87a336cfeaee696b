/* A rank's shards, end to end, are cut into slices. One round of MPI_Alltoallw
 * moves the next slice of every rank. A slice is described to MPI as a datatype
 * of addresses, so many tensors share a message and nothing is packed here.
 *
 * MPI_Reduce_scatter would need packing, can't add 16-bit floats, fixes no
 * order for its sums, and in Open MPI takes about three times as long. */
#include "exchange.h"

#include "mean.h"
#include "platform/fpmode.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_PIECES = 1024;

/* Weights land where they belong, so only MPI's int counts bound a slice. */
constexpr size_t WEIGHTS_SLICE = 64 << 20;

/* In place of a rank: whole tensors, not shards. */
constexpr int WHOLE = -1;

typedef struct {
  size_t tensor, done; /* done: the elements of its shard already sliced */
} cursor;

/* What a series of rounds carries. A slice holds one type, to stay aligned. */
typedef struct {
  cargo cargo;
  gradstep_type type;
  size_t slice_size;
} stream;

/* Runs of elements from several tensors. */
typedef struct {
  int pieces, bytes;
  char *starts[MAX_PIECES];
  void *means[MAX_PIECES]; /* where this rank's own gradients are averaged to */
  MPI_Aint addresses[MAX_PIECES];
  int lengths[MAX_PIECES];
} slice;

/* The arrays have an element for each rank, and follow in the allocation. */
struct exchange {
  slice slice;
  cursor *cursors;
  MPI_Datatype *theirs; /* that rank's slice of this rank's arrays */
  MPI_Datatype *ours;   /* how this rank's slice goes to or comes from it */
  int *their_counts, *our_counts, *our_offsets, *zeros;
};

struct exchange *gradstep_mpi_new_exchange(int ranks) {
  size_t each = sizeof(cursor) + 2 * sizeof(MPI_Datatype) + 4 * sizeof(int);
  struct exchange *x = calloc(1, sizeof *x + (size_t)ranks * each);
  if (!x)
    return nullptr;
  x->cursors = (cursor *)(x + 1);
  x->theirs = (MPI_Datatype *)(x->cursors + ranks);
  x->ours = x->theirs + ranks;
  x->their_counts = (int *)(x->ours + ranks);
  x->our_counts = x->their_counts + ranks;
  x->our_offsets = x->our_counts + ranks;
  x->zeros = x->our_offsets + ranks;
  return x;
}

/* The tensor's array, or NULL if the stream leaves it out. */
static char *array_in(const stream *s, const tensor *t) {
  if (s->cargo == GRADIENTS)
    return t->gradient_type == s->type ? t->gradient : nullptr;
  bool wanted = t->gradient || s->cargo == ALL_WEIGHTS;
  return wanted && t->type == s->type ? t->weights : nullptr;
}

/* Fills the exchange's slice with what comes next of `rank`'s shards. */
static void cut_slice(gradstep_mpi *opt, const stream *s, int rank,
                      cursor *at) {
  slice *cut = &opt->exchange->slice;
  size_t size = gradstep_type_size(s->type), room = s->slice_size / size;
  cut->pieces = cut->bytes = 0;
  while (at->tensor < opt->tensor_count && room && cut->pieces < MAX_PIECES) {
    const tensor *t = opt->tensors[at->tensor];
    char *array = array_in(s, t);
    run shard = {0, array ? t->count : 0};
    if (array && rank != WHOLE)
      shard = gradstep_mpi_shard(&t->layout, rank);

    size_t count = MIN(room, shard.count - at->done);
    if (array && count > 0) {
      int piece = cut->pieces++;
      char *start = array + (shard.first + at->done) * size;
      bool widened = t->mean && rank == opt->rank;
      cut->starts[piece] = start;
      cut->means[piece] = widened ? (void *)(t->mean + at->done) : start;
      MPI_Get_address(start, &cut->addresses[piece]);
      cut->lengths[piece] = (int)(count * size);
      cut->bytes += cut->lengths[piece];
      room -= count;
      at->done += count;
    }
    if (at->done == shard.count)
      *at = (cursor){at->tensor + 1, 0};
  }
}

/* Makes a datatype of the exchange's slice, to use with MPI_BOTTOM. */
static gradstep_status describe_slice(gradstep_mpi *opt, MPI_Datatype *type) {
  const slice *cut = &opt->exchange->slice;
  MPI_Datatype made;
  TRY(CALL_MPI(opt, MPI_Type_create_hindexed, cut->pieces, cut->lengths,
               cut->addresses, MPI_BYTE, &made));
  *type = made;
  return CALL_MPI(opt, MPI_Type_commit, type);
}

static void release(MPI_Datatype *type) {
  if (*type != MPI_BYTE)
    MPI_Type_free(type);
  *type = MPI_BYTE;
}

/* Cuts every rank's next slice, this rank's last so that it stays at hand. */
static gradstep_status plan_round(gradstep_mpi *opt, const stream *s,
                                  bool *any) {
  struct exchange *x = opt->exchange;
  for (int i = 1; i <= opt->ranks; i++) {
    int rank = (opt->rank + i) % opt->ranks;
    cut_slice(opt, s, rank, &x->cursors[rank]);
    bool filled = x->slice.pieces > 0, own = rank == opt->rank;
    *any |= filled;
    x->their_counts[rank] = filled && !own;
    if (filled && !(own && s->cargo == GRADIENTS))
      TRY(describe_slice(opt, &x->theirs[rank]));
  }
  return GRADSTEP_OK;
}

/* Averages this rank's slice with the others' copies of it in the bucket. */
static void average_slice(gradstep_mpi *opt, const stream *s) {
  const slice *cut = &opt->exchange->slice;
  size_t size = gradstep_type_size(s->type);
  addends from = {.type = s->type,
                  .rank = opt->rank,
                  .ranks = opt->ranks,
                  .received = opt->bucket,
                  .stride = s->slice_size};
  fp_mode callers = fp_enter();
  for (int piece = 0; piece < cut->pieces; piece++) {
    char *own = cut->starts[piece];
    /* The CPU would take about a page to find each new stream by itself. */
    if (piece + 1 < cut->pieces)
      prefetch_array(cut->starts[piece + 1], 1, 0,
                     (size_t)MIN(cut->lengths[piece + 1], 4096));
    from.own = own;
    from.count = (size_t)cut->lengths[piece] / size;
    gradstep_mpi_mean(cut->means[piece], &from);
    from.received += cut->lengths[piece];
  }
  fp_leave(callers);
}

static gradstep_status reduce_round(gradstep_mpi *opt, const stream *s) {
  struct exchange *x = opt->exchange;
  for (int rank = 0; rank < opt->ranks; rank++) {
    x->ours[rank] = MPI_BYTE;
    x->our_counts[rank] = rank == opt->rank ? 0 : x->slice.bytes;
    x->our_offsets[rank] = rank * (int)s->slice_size;
  }
  TRY(CALL_MPI(opt, MPI_Alltoallw, MPI_BOTTOM, x->their_counts, x->zeros,
               x->theirs, opt->bucket, x->our_counts, x->our_offsets, x->ours,
               opt->comm));
  average_slice(opt, s);
  return GRADSTEP_OK;
}

static gradstep_status gather_round(gradstep_mpi *opt) {
  struct exchange *x = opt->exchange;
  for (int rank = 0; rank < opt->ranks; rank++) {
    x->ours[rank] = x->theirs[opt->rank];
    x->our_counts[rank] = rank != opt->rank && x->slice.pieces > 0;
  }
  return CALL_MPI(opt, MPI_Alltoallw, MPI_BOTTOM, x->our_counts, x->zeros,
                  x->ours, MPI_BOTTOM, x->their_counts, x->zeros, x->theirs,
                  opt->comm);
}

static gradstep_status move_shards(gradstep_mpi *opt, const stream *s) {
  struct exchange *x = opt->exchange;
  for (int rank = 0; rank < opt->ranks; rank++) {
    x->cursors[rank] = (cursor){0, 0};
    x->theirs[rank] = MPI_BYTE;
  }
  for (;;) {
    bool any = false;
    gradstep_status status = plan_round(opt, s, &any);
    if (status == GRADSTEP_OK && any)
      status = s->cargo == GRADIENTS ? reduce_round(opt, s) : gather_round(opt);
    for (int rank = 0; rank < opt->ranks; rank++)
      release(&x->theirs[rank]);
    if (status != GRADSTEP_OK || !any)
      return status;
  }
}

static gradstep_status move_wholes(gradstep_mpi *opt, const stream *s) {
  for (cursor at = {0, 0};;) {
    cut_slice(opt, s, WHOLE, &at);
    if (opt->exchange->slice.pieces == 0)
      return GRADSTEP_OK;
    MPI_Datatype type = MPI_BYTE;
    gradstep_status status = describe_slice(opt, &type);
    if (status == GRADSTEP_OK)
      status = CALL_MPI(opt, MPI_Bcast, MPI_BOTTOM, 1, type, 0, opt->comm);
    release(&type);
    TRY(status);
  }
}

static gradstep_status
for_each_type(gradstep_mpi *opt, cargo what, size_t slice_size,
              gradstep_status (*move)(gradstep_mpi *, const stream *)) {
  if (opt->ranks == 1)
    return GRADSTEP_OK;
  for (gradstep_type type = GRADSTEP_F32; type <= GRADSTEP_F16; type++)
    if (opt->types_in_use & 1u << type)
      TRY(move(opt, &(stream){what, type, slice_size}));
  return GRADSTEP_OK;
}

gradstep_status gradstep_mpi_reduce_scatter(gradstep_mpi *opt) {
  size_t slice_size = opt->bucket_size / (size_t)opt->ranks;
  return for_each_type(opt, GRADIENTS, slice_size, move_shards);
}

gradstep_status gradstep_mpi_gather(gradstep_mpi *opt, cargo weights) {
  return for_each_type(opt, weights, WEIGHTS_SLICE, move_shards);
}

gradstep_status gradstep_mpi_spread_weights(gradstep_mpi *opt) {
  return for_each_type(opt, ALL_WEIGHTS, WEIGHTS_SLICE, move_wholes);
}
