/* Sentences: ours, the local optimizer's and MPI's. */
#include "optimizer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static thread_local char thread_error[SENTENCE_SIZE];

const char *gradstep_mpi_error(const gradstep_mpi *opt) {
  return opt ? opt->error : thread_error;
}

gradstep_status gradstep_mpi_fail(gradstep_mpi *opt, gradstep_status status,
                                  const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(opt ? opt->error : thread_error, SENTENCE_SIZE, format, arguments);
  va_end(arguments);
  if (opt)
    opt->local_error_seen = digest_text(gradstep_error(opt->local));
  return status;
}

gradstep_status gradstep_mpi_adopt(gradstep_mpi *opt, gradstep_status status) {
  if (status == GRADSTEP_OK)
    return status;
  if (opt->broken && status != GRADSTEP_INVALID) /* keep the first cause */
    return GRADSTEP_PEER_FAILED;
  return gradstep_mpi_fail(opt, status, "%s", gradstep_error(opt->local));
}

gradstep_status gradstep_mpi_check(gradstep_mpi *opt, const char *function,
                                   int code) {
  if (code == MPI_SUCCESS)
    return GRADSTEP_OK;
  char reason[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, reason, &length);
  if (opt)
    opt->broken = true;
  return gradstep_mpi_fail(opt, GRADSTEP_PEER_FAILED, "%s failed: %s", function,
                           reason);
}

const char *gradstep_mpi_latest_error(const gradstep_mpi *opt) {
  const char *local = gradstep_error(opt->local);
  bool newer = *local && digest_text(local) != opt->local_error_seen;
  return newer ? local : opt->error;
}

gradstep_status gradstep_mpi_refuse_null(void) {
  return gradstep_mpi_fail(nullptr, GRADSTEP_INVALID, "the optimizer is NULL");
}

gradstep_status gradstep_mpi_root_needs(gradstep_mpi *opt, bool given,
                                        const char *argument) {
  if (given || opt->rank != 0)
    return GRADSTEP_OK;
  return gradstep_mpi_fail(opt, GRADSTEP_INVALID, "the %s is NULL", argument);
}

gradstep_status gradstep_mpi_file_status(gradstep_mpi *opt, const char *verb,
                                         const char *path, int error) {
  if (error == 0)
    return GRADSTEP_OK;
  return gradstep_mpi_fail(
      opt, error == ENOMEM ? GRADSTEP_NO_MEMORY : GRADSTEP_IO,
      "cannot %s " NAME ": %s", verb, path, strerror(error));
}
