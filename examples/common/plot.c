#include "plot.h"

#include "output.h"

#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Scripts are compiled in, so that a program draws wherever it is. */
static const char style_script[] = {
#embed "style.gp" suffix(, 0)
};

extern char **environ;

/* How a child ends if posix_spawnp only learns late that there's no program. */
constexpr int NOT_FOUND = 127;

FILE *plot_begin(int width, int height) {
  FILE *script = tmpfile();
  if (!script || fprintf(script, "WIDTH = %d; HEIGHT = %d\n%s", width, height,
                         style_script) < 0)
    err(EXIT_FAILURE, "cannot write a temporary file");
  return script;
}

/* Returns the process, or -1 with errno set. */
static pid_t start_gnuplot(int input, const int picture[2]) {
  char *arguments[] = {"gnuplot", "--default-settings", nullptr};
  posix_spawn_file_actions_t files;
  if (posix_spawn_file_actions_init(&files) ||
      posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO) ||
      posix_spawn_file_actions_adddup2(&files, picture[1], STDOUT_FILENO) ||
      posix_spawn_file_actions_addclose(&files, picture[0]))
    errx(EXIT_FAILURE, "cannot prepare to run gnuplot");
  pid_t child = -1;
  int error =
      posix_spawnp(&child, arguments[0], &files, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  return error ? -1 : child;
}

/* Copies what gnuplot draws, as it doesn't notice a full disk itself. Returns
 * its exit status, or -1 if a signal ended it. */
static int run_gnuplot(FILE *script, FILE *to) {
  int picture[2];
  if (pipe(picture) != 0)
    err(EXIT_FAILURE, "cannot make a pipe");
  pid_t child = start_gnuplot(fileno(script), picture);
  if (child < 0 && errno != ENOENT)
    warn("cannot run gnuplot");
  close(picture[1]);

  char bytes[BUFSIZ];
  ssize_t count = 0;
  while ((count = read(picture[0], bytes, sizeof bytes)) > 0)
    (void)fwrite(bytes, 1, (size_t)count, to);
  close(picture[0]);
  if (child < 0)
    return NOT_FOUND;
  int status = 0;
  if (waitpid(child, &status, 0) < 0 || count < 0 || !WIFEXITED(status))
    return -1;
  return WEXITSTATUS(status);
}

bool plot_end(FILE *script, const char *folder, const char *name) {
  static bool said;
  if (ferror(script) || fseek(script, 0, SEEK_SET) != 0)
    err(EXIT_FAILURE, "cannot write the script for %s", name);
  output out = output_open(folder, name);
  int status = run_gnuplot(script, out.file);
  (void)fclose(script);
  if (status == 0) {
    output_close(&out);
    return true;
  }
  output_discard(&out);
  if (status != NOT_FOUND)
    errx(EXIT_FAILURE, "gnuplot failed to draw %s", name);
  if (!said)
    warnx("no pictures: install gnuplot (Debian: apt install gnuplot-nox)");
  said = true;
  return false;
}
