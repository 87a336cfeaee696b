#include "platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef _WIN32
#include <io.h>
#include <windows.h>

#define PRIVATE_TO_PROCESS (O_BINARY | O_NOINHERIT)
#define fsync _commit
#define realpath(path, to) _fullpath(to, path, 0)
#define fchmod(file, mode) 0

static int move_into_place(struct replacement *r) {
  return MoveFileExA(r->temporary, r->path,
                     MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)
             ? 0
             : EACCES;
}
#else
#define PRIVATE_TO_PROCESS O_CLOEXEC

static int move_into_place(struct replacement *r) {
  if (rename(r->temporary, r->path))
    return errno;
  /* The new name is on disk only once its folder is. Not every file system
   * can sync a folder, and the file is whole either way. */
  char *slash = strrchr(r->path, '/'); /* musl 1.2.3's libgen.h fails in C23 */
  if (slash)
    slash[1] = '\0';
  const int folder = open(slash ? r->path : ".", O_RDONLY | O_CLOEXEC);
  if (folder >= 0) {
    (void)fsync(folder);
    (void)close(folder);
  }
  return 0;
}
#endif

constexpr size_t SUFFIX_SIZE = 48;

static void release(struct replacement *r) {
  free(r->path);
  free(r->temporary);
}

/* Not mkstemp, whose files ignore the umask. */
static int create_temporary(struct replacement *r) {
  static atomic_uint serial;
  int file;
  do {
    (void)snprintf(r->temporary, strlen(r->path) + SUFFIX_SIZE, "%s.%ld-%u.tmp",
                   r->path, (long)getpid(), atomic_fetch_add(&serial, 1));
    file = open(r->temporary, O_WRONLY | O_CREAT | O_EXCL | PRIVATE_TO_PROCESS,
                0666);
  } while (file < 0 && errno == EEXIST);
  return file;
}

int gradstep_replace_begin(struct replacement *r, const char *path) {
  struct stat old;
  const int exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) /* never rename over a device */
    return S_ISDIR(old.st_mode) ? EISDIR : ENOTSUP;

  /* A link keeps pointing at the file, which keeps its permissions. */
  *r = (struct replacement){.path = exists ? realpath(path, nullptr)
                                           : strdup(path)};
  r->temporary = r->path ? malloc(strlen(r->path) + SUFFIX_SIZE) : nullptr;
  const int file = r->temporary ? create_temporary(r) : -1;
  if (file >= 0 && exists)
    (void)fchmod(file, old.st_mode & 0777);
  r->file = file >= 0 ? fdopen(file, "wb") : nullptr;
  if (r->file)
    return 0;

  const int error = r->path && !r->temporary ? ENOMEM : errno;
  if (file >= 0) {
    (void)close(file);
    (void)remove(r->temporary);
  }
  release(r);
  return error ? error : ENOMEM;
}

int gradstep_replace_commit(struct replacement *r) {
  int error = fflush(r->file) || fsync(fileno(r->file)) ? errno : 0;
  if (fclose(r->file) && !error)
    error = errno;
  if (!error)
    error = move_into_place(r);
  if (error)
    (void)remove(r->temporary);
  release(r);
  return error;
}

void gradstep_replace_abandon(struct replacement *r) {
  (void)fclose(r->file);
  (void)remove(r->temporary);
  release(r);
}
