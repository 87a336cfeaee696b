#include "testing.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static thread_local char current_case[512];

void note_case(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(current_case, sizeof current_case, format, arguments);
  va_end(arguments);
}

void fail_at(const char *file, int line, const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  char located[2048];
  (void)snprintf(located, sizeof located, "%s:%d: %s\n    %s", file, line,
                 message, current_case);
  end_test(located);
}

void check_status(const char *file, int line, const char *call,
                  const gradstep_optimizer *opt, gradstep_status actual,
                  gradstep_status expected, const char *words) {
  const char *sentence = gradstep_error(opt);
  if (actual != expected)
    fail_at(file, line, "%s gave status %d, not %d: %s", call, (int)actual,
            (int)expected, sentence);
  if (actual != GRADSTEP_OK && (!*sentence || !strstr(sentence, words)))
    fail_at(file, line, "%s said \"%s\", which lacks \"%s\"", call, sentence,
            words);
}

void check_near(const char *file, int line, const char *what, double actual,
                double expected, double tolerance) {
  if (!(fabs(actual - expected) <= tolerance))
    fail_at(file, line, "%s is %.17g, not within %g of %.17g", what, actual,
            tolerance, expected);
}

void check_same_bytes(const char *file, int line, const char *what,
                      const void *actual, const void *expected, size_t size) {
  const unsigned char *left = actual, *right = expected;
  for (size_t i = 0; i < size; i++)
    if (left[i] != right[i])
      fail_at(file, line, "byte %lu of %s is 0x%02x, not 0x%02x",
              (unsigned long)i, what, left[i], right[i]);
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  expect(memory, "the test ran out of memory");
  return memory;
}

/* SplitMix64 (Steele, Lea and Flood, 2014). */
uint64_t random_bits(rng *r) {
  uint64_t bits = r->state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

size_t random_below(rng *r, size_t limit) {
  return (size_t)(random_bits(r) % limit);
}

double random_between(rng *r, double low, double high) {
  return low + (high - low) * ((double)(random_bits(r) >> 11) * 0x1p-53);
}
