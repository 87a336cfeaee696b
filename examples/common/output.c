#include "output.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char *join(const char *first, const char *second, const char *third) {
  size_t size = strlen(first) + strlen(second) + strlen(third) + 1;
  char *text = malloc(size);
  if (!text || snprintf(text, size, "%s%s%s", first, second, third) < 0)
    err(EXIT_FAILURE, "cannot name a file");
  return text;
}

void output_make_folder(const char *folder) {
  if (!*folder)
    errx(EXIT_FAILURE, "the output folder's name is empty");
  char *path = join(folder, "/", "");
  for (char *end = strchr(path + 1, '/'); end; end = strchr(end + 1, '/')) {
    *end = '\0';
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
      err(EXIT_FAILURE, "cannot make the folder %s", path);
    *end = '/';
  }
  free(path);
}

output output_open(const char *folder, const char *name) {
  output out = {.path = join(folder, "/", name)};
  out.draft = join(out.path, ".", "part");
  out.file = fopen(out.draft, "wb");
  if (!out.file)
    err(EXIT_FAILURE, "cannot write %s", out.path);
  return out;
}

void output_close(output *out) {
  if (ferror(out->file) || fclose(out->file) != 0 ||
      rename(out->draft, out->path) != 0) {
    warn("cannot write %s", out->path);
    (void)remove(out->draft);
    exit(EXIT_FAILURE);
  }
  free(out->path);
  free(out->draft);
}

void output_discard(output *out) {
  (void)fclose(out->file);
  (void)remove(out->draft);
  free(out->path);
  free(out->draft);
}
