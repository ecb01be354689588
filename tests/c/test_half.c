#include <math.h>

#include "base/half.h"
#include "support/testing.h"

static void check_format(float (*widen)(uint16_t), uint16_t (*narrow)(double), uint16_t infinity) {
  for (uint16_t bits = 0; bits < infinity; bits++) {
    double x = widen(bits), next = bits + 1 < infinity ? widen(bits + 1) : 2 * x - widen(bits - 1);
    double middle = (x + next) / 2;
    assert_int_equal(narrow(x), bits);
    assert_int_equal(narrow(-x), bits | 0x8000);
    assert_int_equal(narrow(nextafter(middle, 0)), bits);
    assert_int_equal(narrow(middle), bits + bits % 2);
    assert_int_equal(narrow(nextafter(middle, INFINITY)), bits + 1);
  }
  assert_int_equal(narrow(1e300), infinity);
  assert_true(isinf(widen(infinity)));
  assert_true(isnan(widen(narrow(NAN))));
}

static void every_value_and_tie_rounds_to_even(void **state) {
  (void)state;
  assert_true(float16_to_float(0x7BFF) == 65504 && float16_to_float(1) == 0x1p-24f);
  check_format(float16_to_float, float16_from_double, 0x7C00);
  check_format(bfloat16_to_float, bfloat16_from_double, 0x7F80);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_value_and_tie_rounds_to_even)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
