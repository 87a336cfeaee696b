// gradstep for C++17: the optimizer of gradstep.h as an object.
//
//   gradstep::optimizer opt("adamw");
//   opt.set("lr", 1e-3);
//   opt.add("fc1.weight", weights, gradient); // vectors, arrays, spans...
//   for (...) { backward(); if (opt.step() != gradstep::outcome::ok) ... }
//
// Each member calls the C function of its name, and gradstep.h says what that
// does and what it allows on threads. A call that fails throws gradstep::error
// and changes nothing. Containers are borrowed: while one is bound, it must
// stay alive and must not reallocate.
#ifndef GRADSTEP_HPP
#define GRADSTEP_HPP

#include <gradstep.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <istream>
#include <iterator>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace gradstep {

// what() is the library's sentence.
class error : public std::runtime_error {
public:
  error(gradstep_status status, const std::string &sentence)
      : std::runtime_error(sentence), status_(status) {}
  gradstep_status status() const noexcept { return status_; }

private:
  gradstep_status status_;
};

// How a step ended. Training can go on after each, and a dynamic loss scale
// skips steps by design, so none is an exception. message() has the details.
enum class outcome {
  ok = GRADSTEP_OK,
  nonfinite = GRADSTEP_NONFINITE, // taken, but for some elements
  skipped = GRADSTEP_SKIPPED      // not taken
};

namespace detail {

template <class Range>
using element =
    std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;

// Admits a range of T that will outlive the call. A temporary does only if it
// is a view of other memory, which shows in const not reaching its elements.
template <class Range, class T>
using if_lends =
    std::enable_if_t<std::is_same_v<const element<Range>, const T> &&
                         std::is_convertible_v<element<Range> *, T *> &&
                         (std::is_lvalue_reference_v<Range> ||
                          std::is_same_v<element<std::remove_const_t<Range>>,
                                         element<const Range>>),
                     int>;

template <class T> constexpr gradstep_type type_of() {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "state is read and written as float or double");
  return std::is_same_v<T, float> ? GRADSTEP_F32 : GRADSTEP_F64;
}

// A parameter that takes a C string or a std::string.
class text {
public:
  text(const char *chars) noexcept : chars_(chars) {}
  text(const std::string &chars) noexcept : chars_(chars.c_str()) {}
  operator const char *() const noexcept { return chars_; }

private:
  const char *chars_;
};

} // namespace detail

// Weights or a gradient: any contiguous range of float or double, or
// {pointer, count}, or what bf16() and f16() return.
struct array {
  void *data;
  std::size_t count;
  gradstep_type type;

  array(void *first, std::size_t length, gradstep_type format) noexcept
      : data(first), count(length), type(format) {}
  array(float *first, std::size_t length) noexcept
      : array(first, length, GRADSTEP_F32) {}
  array(double *first, std::size_t length) noexcept
      : array(first, length, GRADSTEP_F64) {}
  template <class Range, detail::if_lends<Range, float> = 0>
  array(Range &&range) : array(std::data(range), std::size(range)) {}
  template <class Range, detail::if_lends<Range, double> = 0, class = void>
  array(Range &&range) : array(std::data(range), std::size(range)) {}
};

// A range of uint16_t doesn't tell which format it holds, so these do.
template <class Range, detail::if_lends<Range, std::uint16_t> = 0>
array bf16(Range &&range) {
  return {std::data(range), std::size(range), GRADSTEP_BF16};
}
template <class Range, detail::if_lends<Range, std::uint16_t> = 0>
array f16(Range &&range) {
  return {std::data(range), std::size(range), GRADSTEP_F16};
}

// Moves but doesn't copy. One that was moved from holds a NULL handle.
class optimizer {
  using text = detail::text;

public:
  explicit optimizer(const gradstep_algorithm *algorithm) {
    gradstep_optimizer *made = nullptr;
    check(gradstep_create(&made, algorithm));
    handle_.reset(made);
  }
  explicit optimizer(const std::string &algorithm)
      : optimizer(find(algorithm)) {}

  // For the C API. It stays this object's.
  gradstep_optimizer *handle() const noexcept { return handle_.get(); }

  // ---- Stepping

  [[nodiscard]] outcome step() {
    const gradstep_status status = gradstep_step(handle());
    if (status != GRADSTEP_NONFINITE && status != GRADSTEP_SKIPPED)
      check(status);
    return static_cast<outcome>(status);
  }
  // gradstep_error: why the last step that wasn't outcome::ok was not.
  const char *message() const noexcept { return gradstep_error(handle()); }
  bool step_taken() const noexcept { return gradstep_step_taken(handle()); }
  double grad_norm() const noexcept { return gradstep_grad_norm(handle()); }
  void reset() noexcept { gradstep_reset(handle()); }

  // ---- Settings and groups

  void set(text setting, double value) {
    check(gradstep_set(handle(), setting, value));
  }
  double get(text setting) const { return group_get(nullptr, setting); }
  std::vector<const gradstep_setting *> settings() const {
    return list<const gradstep_setting *>(gradstep_setting_at);
  }
  void follow(text framework) { check(gradstep_follow(handle(), framework)); }

  void add_group(text group) { check(gradstep_add_group(handle(), group)); }
  void group_set(text group, text setting, double value) {
    check(gradstep_group_set(handle(), group, setting, value));
  }
  double group_get(text group, text setting) const {
    double value = 0;
    check(gradstep_group_get(handle(), group, setting, &value));
    return value;
  }
  std::vector<std::string> groups() const {
    return list<std::string>(gradstep_group_at);
  }
  void assign(text tensor, text group) {
    check(gradstep_assign(handle(), tensor, group));
  }

  // ---- Tensors

  // The two may differ in type, but not in length.
  void add(text name, array weights, array gradient, text group = nullptr) {
    expect_count(name, gradient, weights.count);
    add({sizeof(gradstep_tensor), name, weights.data, gradient.data,
         weights.count, weights.type, gradient.type, group, 0, 0});
  }
  void add(const gradstep_tensor &tensor) {
    check(gradstep_add(handle(), &tensor));
  }
  std::size_t tensor_count() const noexcept {
    return gradstep_tensor_count(handle());
  }
  std::size_t tensor_index(text tensor) const {
    std::size_t index = 0;
    check(gradstep_tensor_index(handle(), tensor, &index));
    return index;
  }
  gradstep_tensor tensor_at(std::size_t index) const {
    gradstep_tensor tensor{};
    tensor.size = sizeof tensor;
    check(gradstep_tensor_at(handle(), index, &tensor));
    return tensor;
  }

  // These refuse a range of another type or length than the tensor needs.
  void bind_weights(text tensor, array weights) {
    const gradstep_tensor added = tensor_at(tensor_index(tensor));
    expect(tensor, weights, added.type, added.count);
    check(gradstep_bind_weights(handle(), tensor, weights.data));
  }
  void bind_gradient(text tensor, array gradient) {
    const gradstep_tensor added = tensor_at(tensor_index(tensor));
    expect(tensor, gradient, added.gradient_type, added.count);
    check(gradstep_bind_gradient(handle(), tensor, gradient.data));
  }
  void bind_gradient(text tensor, std::nullptr_t) {
    check(gradstep_bind_gradient(handle(), tensor, nullptr));
  }
  template <class Rows, detail::if_lends<Rows, const std::size_t> = 0>
  void bind_rows(text tensor, Rows &&rows, array values, std::size_t width) {
    expect(tensor, values, tensor_at(tensor_index(tensor)).gradient_type,
           std::size(rows) * width);
    check(gradstep_bind_rows(handle(), tensor, std::data(rows), std::size(rows),
                             values.data, width));
  }

  // ---- State by name

  void read_state(text tensor, text name, array values) const {
    check(gradstep_read_state(handle(), tensor, name, values.type, values.data,
                              values.count));
  }
  template <class Range>
  void write_state(text tensor, text name, const Range &values) {
    using value = std::remove_const_t<detail::element<const Range>>;
    check(gradstep_write_state(handle(), tensor, name, detail::type_of<value>(),
                               std::data(values), std::size(values)));
  }
  std::uint64_t get_steps(text tensor) const {
    std::uint64_t steps = 0;
    check(gradstep_get_steps(handle(), tensor, &steps));
    return steps;
  }
  void set_steps(text tensor, std::uint64_t steps) {
    check(gradstep_set_steps(handle(), tensor, steps));
  }
  void swap_average() { check(gradstep_swap_average(handle())); }

  // ---- Threads and shards. The callables are borrowed, as containers are.

  void set_threads(std::size_t threads) {
    check(gradstep_set_threads(handle(), threads));
  }

  // run(count, task) calls task(i) for each i below count. Half a step can't be
  // undone, so an exception that leaves `run` ends the program.
  template <class Run> void set_parallel_for(Run &run, std::size_t tasks) {
    const auto call = [](void *context, std::size_t count, gradstep_task *task,
                         void *job) noexcept {
      (*static_cast<Run *>(context))(
          count, [task, job](std::size_t index) { task(job, index); });
    };
    check(gradstep_set_parallel_for(handle(), call, address(run), tasks));
  }

  // sum(values, count) throws if it can't sum, which fails the call under way.
  template <class Sum>
  void set_peers(std::size_t index, std::size_t count, Sum &sum) {
    const auto call = [](void *context, double *values, std::size_t length) {
      try {
        (*static_cast<Sum *>(context))(values, length);
        return 0;
      } catch (...) {
        return 1;
      }
    };
    check(gradstep_set_peers(handle(), index, count, call, address(sum)));
  }

  // ---- Checkpoints. Open streams as binary. What one throws is passed on.

  void save(text path) const { check(gradstep_save(handle(), path)); }
  void load(text path) { check(gradstep_load(handle(), path)); }
  void save_to(std::ostream &out) const {
    transfer<const void>(gradstep_save_to, [&](auto bytes, auto size) {
      return out.write(static_cast<const char *>(bytes), size) ? size : 0;
    });
  }
  void load_from(std::istream &in) {
    transfer<void>(gradstep_load_from, [&](auto bytes, auto size) {
      return in.read(static_cast<char *>(bytes), size).gcount();
    });
  }

private:
  struct destroyer {
    void operator()(gradstep_optimizer *opt) const { gradstep_destroy(opt); }
  };
  std::unique_ptr<gradstep_optimizer, destroyer> handle_;

  void check(gradstep_status status) const {
    if (status != GRADSTEP_OK)
      throw error(status, message());
  }

  static const gradstep_algorithm *find(const std::string &name) {
    if (const gradstep_algorithm *found = gradstep_find(name.c_str()))
      return found;
    throw error(GRADSTEP_INVALID, "no algorithm is named \"" + name + '"');
  }

  [[noreturn]] static void refuse(const char *tensor, const std::string &why) {
    throw error(GRADSTEP_INVALID,
                "tensor \"" + std::string(tensor ? tensor : "") + "\" " + why);
  }
  static void expect_count(text tensor, array given, std::size_t count) {
    if (given.count != count)
      refuse(tensor, "needs a range of " + std::to_string(count) +
                         " elements, not " + std::to_string(given.count));
  }
  static void expect(text tensor, array given, gradstep_type type,
                     std::size_t count) {
    if (given.type != type)
      refuse(tensor, "was added with another type than this range's");
    expect_count(tensor, given, count);
  }

  template <class Item, class At> std::vector<Item> list(At at) const {
    std::vector<Item> items;
    while (const auto item = at(handle(), items.size()))
      items.emplace_back(item);
    return items;
  }

  template <class Callable> static void *address(Callable &callable) {
    return const_cast<std::remove_const_t<Callable> *>(&callable);
  }

  // An exception can't unwind through C, so it waits until the call is over.
  template <class Bytes, class Call, class Move>
  void transfer(Call call, Move move) const {
    struct mover {
      Move &move;
      std::exception_ptr thrown;
    } self{move, nullptr};
    const auto callback = [](void *context, Bytes *bytes, std::size_t size) {
      auto &that = *static_cast<mover *>(context);
      try {
        return static_cast<std::size_t>(
            that.move(bytes, static_cast<std::streamsize>(size)));
      } catch (...) {
        that.thrown = std::current_exception();
        return std::size_t{0};
      }
    };
    const gradstep_status status = call(handle(), callback, &self);
    if (self.thrown)
      std::rethrow_exception(self.thrown);
    check(status);
  }
};

} // namespace gradstep

#endif
