/* gradstep_convert, against the definitions of the two 16-bit formats. */
#include "testing.h"

#include <float.h>
#include <math.h>
#include <string.h>

constexpr int CODES = 1 << 16;
constexpr int SIGN = 1 << 15;

static const struct half {
  gradstep_type type;
  int fraction_bits, bias, infinity;
} halves[] = {{GRADSTEP_BF16, 7, 127, 0x7f80}, {GRADSTEP_F16, 10, 15, 0x7c00}};

/* The code of infinity gives the power of two that it stands in for. */
static double magnitude(const struct half *h, int code) {
  int one = 1 << h->fraction_bits, exponent = code / one;
  return ldexp(code % one + (exponent ? one : 0),
               (exponent ? exponent : 1) - h->bias - h->fraction_bits);
}

START_TEST(every_code_widens_to_its_value_and_back) {
  const struct half *h = &halves[_i];
  static uint16_t codes[CODES], back[CODES];
  static float values[CODES];
  for (int i = 0; i < CODES; i++)
    codes[i] = (uint16_t)i;
  expect_ok(nullptr,
            gradstep_convert(values, GRADSTEP_F32, codes, h->type, CODES));
  expect_ok(nullptr,
            gradstep_convert(back, h->type, values, GRADSTEP_F32, CODES));
  for (int i = 0; i < CODES; i++) {
    int code = i % SIGN;
    if (code > h->infinity) {
      expect(isnan(values[i]) && back[i] % SIGN > h->infinity, "NaN %04x", i);
      continue;
    }
    double size = code == h->infinity ? INFINITY : magnitude(h, code);
    expect(fabsf(values[i]) == size && !signbit(values[i]) == (i < SIGN) &&
               back[i] == i,
           "%04x went to %g and back to %04x", i, values[i], back[i]);
  }
}
END_TEST

START_TEST(every_tie_goes_to_even_and_its_neighbours_to_nearest) {
  const struct half *h = &halves[_i];
  for (int code = 0; code < h->infinity; code++) {
    float tie = (float)((magnitude(h, code) + magnitude(h, code + 1)) / 2);
    float below = nextafterf(tie, 0), above = nextafterf(tie, INFINITY);
    const float values[] = {below, tie, above, -below, -tie, -above};
    const int nearest[] = {code, code + code % 2, code + 1};
    uint16_t codes[COUNT_OF(values)];
    expect_ok(nullptr, gradstep_convert(codes, h->type, values, GRADSTEP_F32,
                                        COUNT_OF(values)));
    for (int i = 0; i < 6; i++)
      expect(codes[i] == nearest[i % 3] + i / 3 * SIGN, "%.9g went to %04x",
             values[i], codes[i]);
  }
}
END_TEST

START_TEST(no_nan_narrows_to_a_number) {
  const struct half *h = &halves[_i];
  for (int bit = 0; bit < 23; bit++) {
    const uint32_t nans[] = {0x7f800000U | 1U << bit, 0xff800000U | 1U << bit,
                             0x7fffffffU << bit >> 1 | 0x7fc00000U,
                             0xffffffffU};
    float values[COUNT_OF(nans)];
    uint16_t codes[COUNT_OF(nans)];
    memcpy(values, nans, sizeof values);
    expect_ok(nullptr, gradstep_convert(codes, h->type, values, GRADSTEP_F32,
                                        COUNT_OF(nans)));
    for (size_t i = 0; i < COUNT_OF(nans); i++)
      ck_assert_int_gt(codes[i] % SIGN, h->infinity);
  }
}
END_TEST

START_TEST(values_far_out_of_range_become_zero_or_infinity) {
  const float values[] = {FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -FLT_TRUE_MIN};
  const int infinity = halves[_i].infinity;
  const uint16_t expected[] = {infinity, infinity + SIGN, 0, SIGN};
  uint16_t codes[COUNT_OF(values)];
  expect_ok(nullptr,
            gradstep_convert(codes, halves[_i].type, values, GRADSTEP_F32, 4));
  expect_same_bytes(codes, expected, sizeof codes);
}
END_TEST

START_TEST(every_length_is_converted_and_no_more) {
  constexpr int ROOM = 72;
  float values[ROOM];
  for (int i = 0; i < ROOM; i++)
    values[i] = (float)i + 1;
  for (size_t count = 0; count < ROOM - 1; count++) {
    uint16_t codes[ROOM] = {};
    float back[ROOM] = {};
    gradstep_type type = halves[_i].type;
    expect_ok(nullptr, gradstep_convert(codes + 1, type, values + 1,
                                        GRADSTEP_F32, count));
    expect_ok(nullptr,
              gradstep_convert(back + 1, GRADSTEP_F32, codes + 1, type, count));
    for (size_t i = 0; i < ROOM; i++) {
      bool inside = i >= 1 && i <= count;
      expect(back[i] == (inside ? values[i] : 0) && !codes[i] == !inside,
             "element %d of %d", (int)i, (int)count);
    }
  }
}
END_TEST

START_TEST(a_type_copies_to_itself_and_other_pairs_are_refused) {
  const double from[2] = {0.1, -0.0};
  for (gradstep_type a = GRADSTEP_F32; a <= GRADSTEP_F16; a++) {
    double to[2] = {};
    expect_ok(nullptr, gradstep_convert(to, a, from, a, 2));
    expect_same_bytes(to, from, 2 * gradstep_type_size(a));
    expect_ok(nullptr, gradstep_convert(nullptr, a, nullptr, a, 0));
    expect_invalid(nullptr, gradstep_convert(nullptr, a, from, a, 1), "NULL");
    expect_invalid(nullptr, gradstep_convert(to, a, nullptr, a, 1), "NULL");
    expect_invalid(nullptr, gradstep_convert(to, a, from, a, SIZE_MAX), "");
    expect_invalid(nullptr, gradstep_convert(to, a, from, (gradstep_type)0, 1),
                   "");
    if (a != GRADSTEP_F64)
      expect_invalid(nullptr, gradstep_convert(to, a, from, GRADSTEP_F64, 1),
                     "f64");
  }
  double to[2];
  expect_invalid(nullptr,
                 gradstep_convert(to, GRADSTEP_F16, from, GRADSTEP_BF16, 1),
                 "bf16");
}
END_TEST

void add_tests(TCase *tests) {
  const int count = COUNT_OF(halves);
  tcase_add_loop_test(tests, every_code_widens_to_its_value_and_back, 0, count);
  tcase_add_loop_test(
      tests, every_tie_goes_to_even_and_its_neighbours_to_nearest, 0, count);
  tcase_add_loop_test(tests, no_nan_narrows_to_a_number, 0, count);
  tcase_add_loop_test(tests, values_far_out_of_range_become_zero_or_infinity, 0,
                      count);
  tcase_add_loop_test(tests, every_length_is_converted_and_no_more, 0, count);
  tcase_add_test(tests, a_type_copies_to_itself_and_other_pairs_are_refused);
}
