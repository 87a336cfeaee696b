/* What every Check suite shares. A suite is one file that defines add_tests.
 *
 * Check writes to a file at each ck_assert, even one that holds. The checks
 * here cost nothing until they fail, so they can stand in long loops. */
#ifndef TESTING_H
#define TESTING_H

#include <check.h>
#include <gradstep.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Each suite defines this, and main runs the tests that it adds. */
void add_tests(TCase *tests);

/* Reports a failure. It is defined beside main. */
[[noreturn]] void end_test(const char *message);

/* Ends the test, with a message made as by printf. */
[[gnu::format(__printf__, 3, 4)]] [[noreturn]] void
fail_at(const char *file, int line, const char *format, ...);

/* Names the case in hand, as by printf, for the message of a later failure. */
[[gnu::format(__printf__, 1, 2)]]
void note_case(const char *format, ...);

#define expect(condition, ...)                                                 \
  ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))

/* `call` returns `status`, and gradstep_error(opt) then contains `words`.
 * `opt` is NULL for a call that takes no optimizer. */
#define expect_status(opt, call, status, words)                                \
  check_status(__FILE__, __LINE__, #call, opt, call, status, words)
#define expect_ok(opt, call) expect_status(opt, call, GRADSTEP_OK, "")
#define expect_invalid(opt, call, words)                                       \
  expect_status(opt, call, GRADSTEP_INVALID, words)

/* A NaN is near nothing. */
#define expect_near(actual, expected, tolerance)                               \
  check_near(__FILE__, __LINE__, #actual, actual, expected, tolerance)

#define expect_same_bytes(actual, expected, size)                              \
  check_same_bytes(__FILE__, __LINE__, #actual, actual, expected, size)

void check_status(const char *file, int line, const char *call,
                  const gradstep_optimizer *opt, gradstep_status actual,
                  gradstep_status expected, const char *words);
void check_near(const char *file, int line, const char *what, double actual,
                double expected, double tolerance);
void check_same_bytes(const char *file, int line, const char *what,
                      const void *actual, const void *expected, size_t size);

/* Zeroed memory, for free(). It ends the test rather than return NULL. */
void *allocate(size_t count, size_t size);

/* Seeded random numbers, the same on every platform: `rng r = {seed};`. */
typedef struct {
  uint64_t state;
} rng;

uint64_t random_bits(rng *r);
size_t random_below(rng *r, size_t limit);
double random_between(rng *r, double low, double high);

#endif
