// gradstep.hpp: each member reaches its C function, and failures are thrown.
#include <gradstep.hpp>

#include <array>
#include <check.h>
#include <cstdio>
#include <cstring>
#include <limits>
#include <sstream>

namespace {

using gradstep::optimizer;
using gradstep::outcome;
using floats = std::vector<float>;

template <class T> struct view { // as std::span is in C++20
  T *first;
  std::size_t length;
  T *data() const { return first; }
  std::size_t size() const { return length; }
};

template <class Range>
constexpr bool lends = std::is_convertible_v<Range, gradstep::array>;
static_assert(lends<floats &> && lends<std::array<double, 2> &>);
static_assert(lends<float (&)[2]> && lends<view<float>>);
static_assert(!lends<floats> && !lends<const floats>, "it would dangle");
static_assert(!lends<const floats &> && !lends<view<const float>>);
static_assert(!lends<std::vector<std::uint16_t> &>, "bf16 or f16?");
static_assert(!lends<std::vector<int> &> && !lends<float *>);
static_assert(!std::is_copy_constructible_v<optimizer>);
static_assert(std::is_nothrow_move_constructible_v<optimizer>);
static_assert(std::is_nothrow_move_assignable_v<optimizer>);

template <class Call>
void expect_error(gradstep_status status, const char *words, Call call) {
  try {
    call();
  } catch (const gradstep::error &failure) {
    ck_assert_int_eq(failure.status(), status);
    ck_assert_msg(std::strstr(failure.what(), words), "%s", failure.what());
    return;
  }
  ck_abort_msg("nothing was thrown that says \"%s\"", words);
}

template <class Call> void expect_invalid(const char *words, Call call) {
  expect_error(GRADSTEP_INVALID, words, call);
}

void step(optimizer &opt) { ck_assert(opt.step() == outcome::ok); }

// One tensor, and an lr and momentum of 1/2 so that the results are exact.
struct model {
  floats weights{0, 0}, gradient{1, 2};
  optimizer opt{gradstep_momentum()};
  model() {
    opt.set("lr", 0.5);
    opt.set("momentum", 0.5);
    opt.add("w", weights, gradient);
  }
};

START_TEST(takes_every_kind_of_range) {
  floats vector{0}, ones{1};
  std::array<double, 1> array{0}, wide{1};
  float plain[1] = {0}, viewed = 0, pointed = 0;
  std::vector<std::uint16_t> brain{0}, half{0}, half_one{0x3c00};
  optimizer opt("sgd");
  opt.set("lr", 2);
  opt.add("vector", vector, ones);
  opt.add(std::string("array"), array, wide);
  opt.add("plain", plain, ones);
  opt.add("viewed", view<float>{&viewed, 1}, ones);
  opt.add("pointed", {&pointed, 1}, ones);
  opt.add("brain", gradstep::bf16(brain), ones);
  opt.add("half", gradstep::f16(half), gradstep::f16(half_one));
  step(opt);
  ck_assert(vector[0] == -2 && array[0] == -2 && plain[0] == -2);
  ck_assert(viewed == -2 && pointed == -2);
  ck_assert(brain[0] == 0xc000 && half[0] == 0xc000);
  ck_assert_uint_eq(opt.tensor_count(), 7);
  ck_assert_str_eq(opt.tensor_at(1).name, "array");
  ck_assert_int_eq(opt.tensor_at(5).type, GRADSTEP_BF16);
  ck_assert_int_eq(opt.tensor_at(opt.tensor_index("half")).type, GRADSTEP_F16);
}
END_TEST

START_TEST(throws_the_librarys_sentence) {
  model m;
  ck_assert_int_eq(gradstep_set(m.opt.handle(), "lr", -1), GRADSTEP_INVALID);
  const std::string sentence = gradstep_error(m.opt.handle());
  expect_invalid("speed", [&] { m.opt.get("speed"); });
  expect_invalid(sentence.c_str(), [&] { m.opt.set("lr", -1); });
  expect_invalid("adan", [] { optimizer opt("adan"); });
  expect_invalid("algorithm", [] { optimizer opt(gradstep_find("adan")); });
}
END_TEST

START_TEST(refuses_ranges_that_do_not_fit) {
  model m;
  floats three(3), two(2);
  std::vector<double> wide(2);
  const std::vector<std::size_t> rows{0};
  const char *length = "2 elements, not 3";
  expect_invalid(length, [&] { m.opt.add("other", two, three); });
  expect_invalid(length, [&] { m.opt.bind_weights("w", three); });
  expect_invalid(length, [&] { m.opt.bind_gradient("w", three); });
  expect_invalid(length, [&] { m.opt.bind_rows("w", rows, three, 2); });
  expect_invalid("type", [&] { m.opt.bind_weights("w", wide); });
  expect_invalid("type", [&] { m.opt.bind_gradient("w", wide); });
  expect_invalid("type", [&] { m.opt.bind_rows("w", rows, wide, 2); });
  step(m.opt);
  ck_assert(m.weights == (floats{-0.5, -1}));
}
END_TEST

START_TEST(a_step_throws_only_when_it_is_refused) {
  model m;
  m.gradient[0] = std::numeric_limits<float>::infinity();
  ck_assert(m.opt.step() == outcome::nonfinite && m.opt.step_taken());
  ck_assert_ptr_nonnull(std::strstr(m.opt.message(), "\"w\""));
  m.opt.set("skip_nonfinite", 1);
  ck_assert(m.opt.step() == outcome::skipped && !m.opt.step_taken());
  ck_assert(m.weights == (floats{0, -1}));

  m.gradient[0] = 1.5;
  step(m.opt);
  ck_assert(m.opt.grad_norm() == 2.5);

  const std::size_t rows[] = {7};
  m.opt.bind_rows("w", rows, m.gradient, 2);
  expect_invalid("row", [&] { step(m.opt); });
}
END_TEST

START_TEST(a_move_takes_the_state_along) {
  model m;
  step(m.opt);
  optimizer moved = std::move(m.opt), assigned("adam");
  assigned = std::move(moved);
  step(assigned);
  ck_assert(m.weights == (floats{-1.25, -2.5}));
  // NOLINTNEXTLINE(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
  expect_invalid("NULL", [&] { moved.set("lr", 1); });
}
END_TEST

START_TEST(settings_and_groups) {
  model m;
  floats bias{0, 0};
  m.opt.add_group("fast");
  m.opt.add_group("frozen");
  m.opt.group_set("fast", "lr", 2);
  m.opt.group_set("frozen", "lr", 0);
  m.opt.add("bias", bias, m.gradient, "fast");
  m.opt.assign("w", "frozen");
  step(m.opt);
  ck_assert(bias == (floats{-2, -4}) && m.weights == (floats{0, 0}));
  ck_assert(m.opt.get("lr") == 0.5 && m.opt.group_get("fast", "lr") == 2);
  ck_assert(m.opt.groups() == (std::vector<std::string>{"fast", "frozen"}));
  ck_assert_str_eq(m.opt.settings().front()->name, "lr");

  optimizer adam("adam");
  adam.follow("keras");
  ck_assert(adam.get("eps") == 1e-7);
}
END_TEST

START_TEST(binds_other_memory) {
  model m;
  floats weights{8, 8}, gradient{2, 4}, row{2};
  const std::vector<std::size_t> rows{1};
  m.opt.bind_weights("w", weights);
  m.opt.bind_gradient("w", gradient);
  step(m.opt);
  m.opt.bind_gradient("w", nullptr);
  step(m.opt);
  m.opt.bind_rows("w", rows, row, 1);
  step(m.opt);
  ck_assert(weights == (floats{7, 4}) && m.weights == (floats{0, 0}));
}
END_TEST

START_TEST(state_by_name) {
  model m;
  floats buffer(2);
  m.opt.set_steps("w", 9);
  m.opt.write_state("w", "momentum_buffer", floats{2, 4});
  step(m.opt);
  m.opt.read_state("w", "momentum_buffer", buffer);
  ck_assert(buffer == (floats{2, 4}));
  ck_assert_uint_eq(m.opt.get_steps("w"), 10);
  m.opt.reset();
  ck_assert_uint_eq(m.opt.get_steps("w"), 0);
}
END_TEST

START_TEST(swaps_the_average) {
  floats weights{0}, gradient{1};
  optimizer opt("sgd");
  opt.set("lr", 1);
  opt.set("weight_ema", 0.5);
  opt.add("w", weights, gradient);
  step(opt);
  step(opt);
  opt.swap_average();
  ck_assert(weights[0] == -1.5);
}
END_TEST

START_TEST(runs_on_the_callers_threads) {
  floats weights(1 << 20), gradient(weights.size(), 1);
  std::size_t tasks = 0;
  const auto backwards = [&](std::size_t count, auto task) {
    for (tasks += count; count > 0; count--)
      task(count - 1);
  };
  optimizer opt("sgd");
  opt.set("lr", 1);
  opt.add("w", weights, gradient);
  opt.set_parallel_for(backwards, 3);
  step(opt);
  const std::size_t before = tasks;
  opt.set_threads(2);
  step(opt);
  ck_assert(before > 1 && tasks == before);
  ck_assert(weights == floats(weights.size(), -2));
}
END_TEST

START_TEST(sums_over_peers) {
  floats weights(GRADSTEP_BLOCK), gradient(GRADSTEP_BLOCK, 1);
  bool connected = true;
  auto four_alike = [&](double *values, std::size_t count) {
    if (!connected)
      throw std::runtime_error("the link is down");
    while (count > 0)
      values[--count] *= 4;
  };
  optimizer opt("sgd");
  opt.set("skip_nonfinite", 1);
  opt.set_peers(0, 4, four_alike);
  opt.add({sizeof(gradstep_tensor), "w", weights.data(), gradient.data(),
           GRADSTEP_BLOCK, GRADSTEP_F32, GRADSTEP_F32, nullptr, 0,
           4 * GRADSTEP_BLOCK});
  step(opt);
  ck_assert(opt.grad_norm() == 32);
  connected = false;
  expect_error(GRADSTEP_PEER_FAILED, "", [&] { step(opt); });
}
END_TEST

START_TEST(checkpoints_in_a_file) {
  // The builds for each dialect run at once, in one folder.
  const auto path = "wrapper-" + std::to_string(__cplusplus) + ".checkpoint";
  model saved, loaded;
  step(saved.opt);
  saved.opt.save(path);
  loaded.opt.load(path);
  ck_assert_uint_eq(loaded.opt.get_steps("w"), 1);
  ck_assert_int_eq(std::remove(path.c_str()), 0);
  expect_error(GRADSTEP_IO, path.c_str(), [&] { loaded.opt.load(path); });
}
END_TEST

START_TEST(checkpoints_inside_a_stream) {
  model saved, loaded;
  step(saved.opt);
  std::stringstream stream;
  saved.opt.save_to(stream);
  stream << "after";
  loaded.opt.load_from(stream);
  std::string rest;
  stream >> rest;
  ck_assert(rest == "after" && loaded.opt.get_steps("w") == 1);

  std::ostream nowhere(nullptr);
  expect_error(GRADSTEP_IO, "", [&] { saved.opt.save_to(nowhere); });
  std::istringstream cut(stream.str().substr(0, 40));
  expect_error(GRADSTEP_BAD_CHECKPOINT, "", [&] { loaded.opt.load_from(cut); });
}
END_TEST

START_TEST(passes_on_what_a_stream_throws) {
  model m;
  std::istringstream empty;
  empty.exceptions(std::ios::failbit);
  try {
    m.opt.load_from(empty);
    ck_abort_msg("an empty stream was loaded");
  } catch (const std::ios::failure &) {
    step(m.opt);
  }
}
END_TEST

} // namespace

extern "C" void add_tests(TCase *tests) {
  for (const TTest *test :
       {takes_every_kind_of_range, throws_the_librarys_sentence,
        refuses_ranges_that_do_not_fit, a_step_throws_only_when_it_is_refused,
        a_move_takes_the_state_along, settings_and_groups, binds_other_memory,
        state_by_name, swaps_the_average, runs_on_the_callers_threads,
        sums_over_peers, checkpoints_in_a_file, checkpoints_inside_a_stream,
        passes_on_what_a_stream_throws})
    tcase_add_test(tests, test);
}
