#include "inspect.h"

#include <stdio.h>
#include <stdlib.h>

START_TEST(a_default_optimizer_resumes_with_the_saved_betas) {
  trainer *t = start(gradstep_adam(), F32, "beta2=0.95");
  trainer *resumed = start(gradstep_adam(), F32, "");
  add_random(t, "w", 9);
  add(resumed, "w", 9);
  train(resumed, 0, 10); /* whatever it has worked out for step 10 is stale */
  train(t, 0, 10);
  resume(resumed, t);
  train(t, 10, 11);
  train(resumed, 10, 11);
  expect_alike(resumed, t);
  finish(t);
  finish(resumed);
}
END_TEST

START_TEST(a_resumed_run_has_the_unbroken_runs_bits) {
  for (int f = 0; f < FORMAT_COUNT; f++) {
    trainer *t = start_recipe(&recipes[_i], f, EVERY_STAGE " seed=11");
    if (!t)
      continue;
    /* Only the tensors' types are the same: the rest comes from the load. */
    trainer *resumed = start(t->algorithm, F32, "");
    resumed->format = t->format;
    add_random(t, "w", 270);
    add(resumed, "w", 270);
    train(t, 0, (uint64_t)f % 3);
    resume(resumed, t);
    train(t, 3, 6);
    train(resumed, 3, 6);
    expect_same(snapshot_of(resumed), snapshot_of(t));
    finish(t);
    finish(resumed);
  }
}
END_TEST

START_TEST(a_long_tensor_resumes) {
  trainer *t = start(gradstep_adam(), BF16, "weight_ema=0.9 state_bits=8");
  trainer *resumed = start(gradstep_adam(), BF16, "");
  add_random(t, "w", 300007);
  add(resumed, "w", 300007);
  train(t, 0, 1);
  resume(resumed, t);
  expect_alike(resumed, t);
  finish(t);
  finish(resumed);
}
END_TEST

START_TEST(tensors_are_matched_by_name_in_any_order) {
  const char *names[] = {"a", "b", "c"};
  trainer *t = start(gradstep_adam(), _i, "");
  trainer *resumed = start(gradstep_adam(), _i, "");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    add_random(t, names[i], 20);
    train(t, i, i + 1);
    add(resumed, names[2 - i], 20);
  }
  resume(resumed, t);
  train(t, 3, 5);
  train(resumed, 3, 5);
  expect_alike(resumed, t);
  finish(t);
  finish(resumed);
}
END_TEST

START_TEST(a_load_replaces_groups_and_their_members) {
  trainer *t = start(gradstep_adam(), F32, "");
  trainer *resumed = start(gradstep_adam(), F32, "max_grad_norm=3");
  expect_ok(t->opt, gradstep_add_group(t->opt, "saved"));
  configure(t, "saved", "amsgrad=1 beta1=0.5");
  add_as(t, (gradstep_tensor){.name = "a", .count = 4, .group = "saved"});
  add(t, "b", 4);
  expect_ok(resumed->opt, gradstep_add_group(resumed->opt, "dropped"));
  add(resumed, "a", 4);
  add_as(resumed,
         (gradstep_tensor){.name = "b", .count = 4, .group = "dropped"});
  train(t, 0, 2);
  resume(resumed, t);

  ck_assert_str_eq(gradstep_group_at(resumed->opt, 0), "saved");
  ck_assert_ptr_null(gradstep_group_at(resumed->opt, 1));
  expect_near(setting_of(resumed, nullptr, "max_grad_norm"), 0, 0);
  expect_alike(resumed, t);
  configure(resumed, nullptr, "lr=7 beta1=0.25");
  expect_near(setting_of(resumed, "saved", "lr"), 7, 0);
  expect_near(setting_of(resumed, "saved", "beta1"), 0.5, 0);
  expect_refused(resumed,
                 gradstep_group_set(resumed->opt, "saved", "amsgrad", 0),
                 "amsgrad");
  finish(t);
  finish(resumed);
}
END_TEST

START_TEST(loading_reads_exactly_what_saving_wrote) {
  trainer *t = start(gradstep_adam(), _i, EVERY_STAGE);
  add(t, "w", 300);
  train(t, 0, 1);
  buffer file = checkpoint_of(t);
  size_t size = file.size;
  write_buffer(&file, "the trainer's own", 17);
  expect_ok(t->opt, gradstep_load_from(t->opt, read_buffer, &file));
  ck_assert_uint_eq(file.position, size);
  free(file.data);
  finish(t);
}
END_TEST

static trainer *start_small(uint64_t steps) {
  trainer *t = start(gradstep_adam(), BF16, "weight_ema=0.5");
  expect_ok(t->opt, gradstep_add_group(t->opt, "g"));
  configure(t, "g", "state_bits=8");
  add(t, "a", 3);
  add_as(t, (gradstep_tensor){.name = "b", .count = 2, .group = "g"});
  train(t, 0, steps);
  return t;
}

START_TEST(every_truncation_is_refused) {
  trainer *source = start_small(2), *t = start_small(1);
  buffer saved = checkpoint_of(source);
  while (saved.size--) {
    note_case("cut to %d bytes", (int)saved.size);
    expect_failure(t, load_bytes(t, saved), GRADSTEP_BAD_CHECKPOINT, "");
  }
  free(saved.data);
  finish(source);
  finish(t);
}
END_TEST

START_TEST(every_flipped_byte_is_refused) {
  const unsigned char flips[] = {0x01, 0x80, 0xff};
  trainer *source = start_small(2), *t = start_small(1);
  buffer saved = checkpoint_of(source);
  for (size_t i = 0; i < saved.size; i++)
    for (size_t f = 0; f < COUNT_OF(flips); f++) {
      note_case("byte %d flipped by 0x%02x", (int)i, flips[f]);
      saved.data[i] ^= flips[f];
      expect_failure(t, load_bytes(t, saved), GRADSTEP_BAD_CHECKPOINT, "");
      saved.data[i] ^= flips[f];
    }
  expect_ok(t->opt, load_bytes(t, saved));
  free(saved.data);
  finish(source);
  finish(t);
}
END_TEST

static const struct {
  const char *algorithm, *name;
  int format;
  size_t count;
  const char *extra, *words;
} mismatches[] = {{"adamw", "layer", F32, 10, nullptr, "adamw"},
                  {"adam", "renamed", F32, 10, nullptr, "layer"},
                  {"adam", "layer", BF16, 10, nullptr, "bf16"},
                  {"adam", "layer", F32, 11, nullptr, "11"},
                  {"adam", "layer", F32, 10, "surplus", "surplus"}};

START_TEST(a_mismatch_either_way_is_refused_with_its_cause) {
  trainer *t = start(gradstep_adam(), F32, "");
  trainer *other =
      start(gradstep_find(mismatches[_i].algorithm), mismatches[_i].format, "");
  add(t, "layer", 10);
  add(other, mismatches[_i].name, mismatches[_i].count);
  if (mismatches[_i].extra)
    add(other, mismatches[_i].extra, 1);
  train(t, 0, 1);
  train(other, 0, 2);

  buffer ours = checkpoint_of(t), theirs = checkpoint_of(other);
  expect_failure(other, load_bytes(other, ours), GRADSTEP_BAD_CHECKPOINT,
                 mismatches[_i].words);
  expect_failure(t, load_bytes(t, theirs), GRADSTEP_BAD_CHECKPOINT, "");
  free(ours.data);
  free(theirs.data);
  finish(t);
  finish(other);
}
END_TEST

START_TEST(a_foreign_file_is_called_so) {
  trainer *t = start_small(1);
  unsigned char zip[100] = "PK\3\4";
  buffer foreign = {zip, sizeof zip, 0};
  expect_failure(t, load_bytes(t, foreign), GRADSTEP_BAD_CHECKPOINT, "not a");
  finish(t);
}
END_TEST

/* Takes `*room` bytes, and must not be called once it has come up short. */
static size_t write_until_full(void *context, const void *, size_t size) {
  size_t *room = context, taken = size < *room ? size : *room;
  expect(*room != SIZE_MAX, "written to after a short write");
  *room = taken < size ? SIZE_MAX : *room - taken;
  return taken;
}

START_TEST(a_short_write_anywhere_ends_the_save) {
  trainer *t = start_small(1);
  buffer saved = checkpoint_of(t);
  for (size_t size = 0; size <= saved.size; size++) {
    size_t room = size;
    expect_status(t->opt, gradstep_save_to(t->opt, write_until_full, &room),
                  size < saved.size ? GRADSTEP_IO : GRADSTEP_OK, "");
  }
  expect_same(checkpoint_of(t), saved);
  finish(t);
}
END_TEST

START_TEST(a_file_is_written_replaced_and_read) {
  const char *path = "replaced.gradstep";
  trainer *t = start_small(1), *resumed = start_small(0);
  expect_ok(t->opt, gradstep_save(t->opt, path));
  train(t, 1, 2);
  expect_ok(t->opt, gradstep_save(t->opt, path));
  expect_same(file_contents(path), checkpoint_of(t));
  copy_weights(resumed, t);
  expect_ok(resumed->opt, gradstep_load(resumed->opt, path));
  expect_alike(resumed, t);

  ck_assert_int_eq(remove(path), 0);
  expect_failure(t, gradstep_load(t->opt, path), GRADSTEP_IO, path);
  expect_failure(t, gradstep_save(t->opt, "no/such/folder"), GRADSTEP_IO,
                 "no/such/folder");
  finish(t);
  finish(resumed);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_default_optimizer_resumes_with_the_saved_betas);
  add_for_recipes(tests, a_resumed_run_has_the_unbroken_runs_bits);
  tcase_add_test(tests, a_long_tensor_resumes);
  add_for_formats(tests, tensors_are_matched_by_name_in_any_order);
  tcase_add_test(tests, a_load_replaces_groups_and_their_members);
  add_for_formats(tests, loading_reads_exactly_what_saving_wrote);
  tcase_add_test(tests, every_truncation_is_refused);
  tcase_add_test(tests, every_flipped_byte_is_refused);
  tcase_add_loop_test(tests, a_mismatch_either_way_is_refused_with_its_cause, 0,
                      COUNT_OF(mismatches));
  tcase_add_test(tests, a_foreign_file_is_called_so);
  tcase_add_test(tests, a_short_write_anywhere_ends_the_save);
  tcase_add_test(tests, a_file_is_written_replaced_and_read);
}
