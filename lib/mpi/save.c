/* Saving: rank 0 writes its own part, then each other rank's as it arrives. */
#include "agreement.h"
#include "platform/file.h"

#include <errno.h>

/* Batches a rank's part into its bucket, for rank 0. */
typedef struct {
  gradstep_mpi *opt;
  size_t filled;
} sender;

/* Synchronous, or parts could pile up in MPI on rank 0. An empty message ends
 * the part. */
static gradstep_status send_bucket(sender *s) {
  int size = (int)s->filled;
  s->filled = 0;
  return CALL_MPI(s->opt, MPI_Ssend, s->opt->bucket, size, MPI_BYTE, 0, 0,
                  s->opt->comm);
}

static size_t send_bytes(void *context, const void *bytes, size_t size) {
  sender *s = context;
  for (size_t done = 0; done < size;) {
    size_t count = MIN(size - done, s->opt->bucket_size - s->filled);
    memcpy(s->opt->bucket + s->filled, (const char *)bytes + done, count);
    s->filled += count;
    done += count;
    if (s->filled == s->opt->bucket_size && send_bucket(s) != GRADSTEP_OK)
      return 0;
  }
  return size;
}

static gradstep_status send_part(gradstep_mpi *opt) {
  sender s = {opt, 0};
  gradstep_status status = gradstep_save_to(opt->local, send_bytes, &s);
  if (opt->broken)
    return GRADSTEP_PEER_FAILED;
  if (s.filled > 0)
    TRY(send_bucket(&s));
  TRY(send_bucket(&s));
  return gradstep_mpi_adopt(opt, status);
}

/* After a failure it goes on receiving, so that no sender is left waiting. */
static gradstep_status write_parts(gradstep_mpi *opt, gradstep_writer *writer,
                                   void *context) {
  gradstep_status status =
      gradstep_mpi_adopt(opt, gradstep_save_to(opt->local, writer, context));
  for (int rank = 1; rank < opt->ranks;) {
    MPI_Status message;
    int size;
    TRY(CALL_MPI(opt, MPI_Recv, opt->bucket, (int)opt->bucket_size, MPI_BYTE,
                 rank, 0, opt->comm, &message));
    TRY(CALL_MPI(opt, MPI_Get_count, &message, MPI_BYTE, &size));
    if (size == 0)
      rank++;
    else if (status == GRADSTEP_OK &&
             writer(context, opt->bucket, (size_t)size) != (size_t)size)
      status = gradstep_mpi_fail(opt, GRADSTEP_IO,
                                 "the writer failed in rank %d's part", rank);
  }
  return status;
}

gradstep_status gradstep_mpi_save_to(gradstep_mpi *opt, gradstep_writer *writer,
                                     void *context) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_SAVE,
                         gradstep_mpi_root_needs(opt, writer, "writer")));
  TRY(gradstep_mpi_compare_steps(opt));
  return gradstep_mpi_conclude(
      opt, opt->rank == 0 ? write_parts(opt, writer, context) : send_part(opt));
}

typedef struct {
  struct replacement replacement;
  int error; /* errno */
} output;

static size_t write_file(void *context, const void *bytes, size_t size) {
  output *out = context;
  size_t written = fwrite(bytes, 1, size, out->replacement.file);
  if (written < size)
    out->error = errno;
  return written;
}

/* On rank 0. The file is kept only if every rank's part was whole. */
static gradstep_status write_file_of_parts(gradstep_mpi *opt,
                                           const char *path) {
  output out = {};
  int error = gradstep_replace_begin(&out.replacement, path);
  gradstep_status status = gradstep_mpi_file_status(opt, "write", path, error);
  status = gradstep_mpi_conclude(opt, status);
  if (error)
    return status;

  if (status == GRADSTEP_OK) {
    status = write_parts(opt, write_file, &out);
    if (out.error && !opt->broken)
      status = gradstep_mpi_file_status(opt, "write", path, out.error);
    status = gradstep_mpi_conclude(opt, status);
  }
  if (status != GRADSTEP_OK) {
    gradstep_replace_abandon(&out.replacement);
    return status;
  }
  error = gradstep_replace_commit(&out.replacement);
  return gradstep_mpi_conclude(
      opt, gradstep_mpi_file_status(opt, "write", path, error));
}

gradstep_status gradstep_mpi_save(gradstep_mpi *opt, const char *path) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_SAVE_FILE,
                         gradstep_mpi_root_needs(opt, path, "path")));
  TRY(gradstep_mpi_compare_steps(opt));
  if (opt->rank == 0)
    return write_file_of_parts(opt, path);
  TRY(gradstep_mpi_conclude(opt, GRADSTEP_OK)); /* opened */
  TRY(gradstep_mpi_conclude(opt, send_part(opt)));
  return gradstep_mpi_conclude(opt, GRADSTEP_OK); /* committed */
}
