/* A save that goes wrong leaves the old file whole. */
#define _DEFAULT_SOURCE
#include "inspect.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char path[] = "run.gradstep";
static char folder[32];
static trainer *t;
static buffer old;

/* In a new folder, saves a run and then takes it a step further. */
static void set_up(void) {
  strcpy(folder, "files-XXXXXX");
  ck_assert(mkdtemp(folder) && !chdir(folder));
  t = start(gradstep_adam(), F32, "");
  add(t, "w", 50000);
  train(t, 0, 1);
  expect_ok(t->opt, gradstep_save(t->opt, path));
  old = file_contents(path);
  train(t, 1, 2);
}

/* Empties the folder, and returns how many entries it had. */
static int clear_folder(void) {
  int count = 0;
  DIR *entries = opendir(".");
  expect(entries, "can't list the folder");
  for (struct dirent *entry; (entry = readdir(entries));)
    count += unlink(entry->d_name) == 0;
  closedir(entries);
  return count;
}

static void tear_down(void) {
  clear_folder();
  ck_assert(!chdir("..") && !rmdir(folder));
  free(old.data);
  finish(t);
}

static void expect_old_file(void) {
  buffer now = file_contents(path);
  ck_assert_uint_eq(now.size, old.size);
  expect_same_bytes(now.data, old.data, old.size);
  free(now.data);
}

/* Saves with room for `size` bytes in a file, and `handler` called past it. */
static gradstep_status save_within(size_t size, void (*handler)(int)) {
  struct rlimit usual;
  ck_assert(!getrlimit(RLIMIT_FSIZE, &usual));
  ck_assert(signal(SIGXFSZ, handler) != SIG_ERR);
  expect(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, usual.rlim_max}),
         "can't limit files");
  gradstep_status status = gradstep_save(t->opt, path);
  expect(!setrlimit(RLIMIT_FSIZE, &usual), "can't lift the limit");
  return status;
}

static size_t room(int test) {
  const size_t sizes[] = {0, 100, old.size / 2, old.size - 1};
  return sizes[test];
}

START_TEST(a_full_disk_leaves_the_old_file_and_no_other) {
  expect_failure(t, save_within(room(_i), SIG_IGN), GRADSTEP_IO,
                 strerror(EFBIG));
  expect_old_file();
  ck_assert_int_eq(clear_folder(), 1);
}
END_TEST

static void die(int) { (void)raise(SIGKILL); }

START_TEST(a_kill_during_a_save_leaves_the_old_file) {
  pid_t child = fork();
  if (child == 0)
    _exit((int)save_within(room(_i), die));
  int status;
  ck_assert(waitpid(child, &status, 0) == child);
  ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  expect_old_file();

  expect_ok(t->opt, gradstep_save(t->opt, path));
  expect_same(file_contents(path), checkpoint_of(t));
}
END_TEST

START_TEST(a_folder_is_neither_saved_over_nor_loaded) {
  ck_assert(!mkdir("folder", 0700));
  expect_failure(t, gradstep_save(t->opt, "folder"), GRADSTEP_IO, "folder");
  expect_failure(t, gradstep_load(t->opt, "folder"), GRADSTEP_IO, "folder");
  ck_assert(!rmdir("folder"));
  ck_assert_int_eq(clear_folder(), 1);
}
END_TEST

START_TEST(a_new_file_follows_the_umask) {
  struct stat file;
  mode_t usual = umask(027);
  expect_ok(t->opt, gradstep_save(t->opt, "new.gradstep"));
  umask(usual);
  ck_assert(!stat("new.gradstep", &file));
  ck_assert_uint_eq(file.st_mode & 0777, 0640);
}
END_TEST

START_TEST(a_private_file_stays_private) {
  struct stat file;
  ck_assert(!chmod(path, 0600));
  expect_ok(t->opt, gradstep_save(t->opt, path));
  ck_assert(!stat(path, &file));
  ck_assert_uint_eq(file.st_mode & 0777, 0600);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_loop_test(tests, a_full_disk_leaves_the_old_file_and_no_other, 0,
                      4);
  tcase_add_loop_test(tests, a_kill_during_a_save_leaves_the_old_file, 0, 4);
  tcase_add_test(tests, a_folder_is_neither_saved_over_nor_loaded);
  tcase_add_test(tests, a_new_file_follows_the_umask);
  tcase_add_test(tests, a_private_file_stays_private);
}
