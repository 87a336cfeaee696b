/* Loading: rank 0 reads, and broadcasts a bucket at a time. Every rank parses
 * and checks the whole checkpoint, and keeps only its shards. */
#include "agreement.h"

#include <errno.h>
#include <stdio.h>

typedef struct {
  gradstep_mpi *opt;
  gradstep_reader *reader; /* rank 0's */
  void *context;
  bool reads_ahead;    /* the source holds nothing but the checkpoint */
  size_t next, filled; /* in the bucket */
  bool ended;          /* the source gave less than was asked */
  bool overlong;       /* the source goes on after the checkpoint */
  bool abandoned;      /* another rank stopped reading */
} relay;

/* Ranks may read in different sizes, but none reads past the checkpoint's end,
 * so the most that any of them wants is safe to take from the source. */
static gradstep_status refill(relay *r, size_t wanted) {
  gradstep_mpi *opt = r->opt;
  TRY(gradstep_mpi_meet(opt, (note){.purpose = TO_READ, .number = wanted}));
  r->abandoned = gradstep_mpi_attending(opt, TO_READ) < opt->ranks;
  if (r->abandoned)
    return GRADSTEP_PEER_FAILED;
  for (int rank = 0; rank < opt->ranks; rank++)
    wanted = MAX(wanted, opt->notes[rank].number);
  wanted = r->reads_ahead ? opt->bucket_size : MIN(wanted, opt->bucket_size);

  size_t got = opt->rank == 0 ? r->reader(r->context, opt->bucket, wanted) : 0;
  int size = (int)MIN(got, wanted);
  TRY(CALL_MPI(opt, MPI_Bcast, &size, 1, MPI_INT, 0, opt->comm));
  TRY(CALL_MPI(opt, MPI_Bcast, opt->bucket, size, MPI_BYTE, 0, opt->comm));
  r->next = 0;
  r->filled = (size_t)size;
  r->ended = r->filled < wanted;
  return GRADSTEP_OK;
}

static size_t relay_bytes(void *context, void *bytes, size_t size) {
  relay *r = context;
  size_t done = 0;
  while (done < size) {
    if (r->next == r->filled &&
        (r->ended || r->abandoned || refill(r, size - done) != GRADSTEP_OK))
      break;
    size_t count = MIN(size - done, r->filled - r->next);
    memcpy((char *)bytes + done, r->opt->bucket + r->next, count);
    r->next += count;
    done += count;
  }
  return done;
}

/* The local optimizer sums when it has read all that it will, and changes
 * nothing if that fails: the moment to see that a file has ended. */
static int sum_at_end(void *context, double *values, size_t count) {
  relay *r = context;
  char extra;
  r->overlong = r->reads_ahead && relay_bytes(r, &extra, 1) == 1;
  return r->overlong || gradstep_mpi_sum(r->opt, values, count);
}

/* Returns this rank's own status. */
static gradstep_status load_shards(relay *r) {
  gradstep_mpi *opt = r->opt;
  bool skipping = is_on(opt, "skip_nonfinite");
  TRY(gradstep_mpi_sum_by(opt, sum_at_end, r));
  gradstep_status status =
      gradstep_mpi_adopt(opt, gradstep_load_from(opt->local, relay_bytes, r));
  TRY(gradstep_mpi_sum_by(opt, nullptr, nullptr));
  if (r->abandoned) /* it looked truncated, but the cause is elsewhere */
    return GRADSTEP_PEER_FAILED;
  if (r->overlong && status == GRADSTEP_PEER_FAILED)
    return gradstep_mpi_fail(
        opt, GRADSTEP_BAD_CHECKPOINT,
        "the checkpoint is corrupt: other bytes follow its end");
  TRY(status);

  opt->weights_unchecked = true;
  if (skipping)
    status = gradstep_set(opt->local, "skip_nonfinite", 1);
  return gradstep_mpi_adopt(opt, status);
}

gradstep_status gradstep_mpi_load_from(gradstep_mpi *opt,
                                       gradstep_reader *reader, void *context) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_LOAD,
                         gradstep_mpi_root_needs(opt, reader, "reader")));
  relay r = {.opt = opt, .reader = reader, .context = context};
  return gradstep_mpi_conclude(opt, load_shards(&r));
}

typedef struct {
  FILE *file;
  int error; /* errno */
} input;

static size_t read_file(void *context, void *bytes, size_t size) {
  input *in = context;
  size_t got = fread(bytes, 1, size, in->file);
  if (ferror(in->file))
    in->error = errno;
  return got;
}

gradstep_status gradstep_mpi_load(gradstep_mpi *opt, const char *path) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_LOAD_FILE,
                         gradstep_mpi_root_needs(opt, path, "path")));
  input in = {};
  if (opt->rank == 0) {
    in.file = fopen(path, "rb");
    in.error = in.file ? 0 : errno;
  }
  gradstep_status status = gradstep_mpi_conclude(
      opt, gradstep_mpi_file_status(opt, "read", path, in.error));

  if (status == GRADSTEP_OK) {
    relay r = {
        .opt = opt, .reader = read_file, .context = &in, .reads_ahead = true};
    status = load_shards(&r);
    if (status != GRADSTEP_OK && in.error && !opt->broken)
      status = gradstep_mpi_file_status(opt, "read", path, in.error);
    status = gradstep_mpi_conclude(opt, status);
  }
  if (in.file)
    fclose(in.file);
  return status;
}
