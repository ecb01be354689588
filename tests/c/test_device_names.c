/* Device types: their names, parsing, and what is said of one that is not there. */
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "api/devices.h"
#include "weftnn/device.h"

static void assert_failure(weft_status status, weft_status expected, const char *part) {
  assert_int_equal(status, expected);
  if (!strstr(weft_error_message(), part)) fail_msg("'%s' lacks '%s'", weft_error_message(), part);
}

static void assert_parses(const char *spelling, int type, int index) {
  weft_device_type found_type = WEFT_DEVICE_CPU;
  int found_index = -1;
  assert_int_equal(weft_device_parse(spelling, &found_type, &found_index), WEFT_OK);
  assert_int_equal(found_type, type);
  assert_int_equal(found_index, index);
}

static void names_round_trip(void **state) {
  (void)state;
  static const char *const names[][2] = {
      {"cpu", "CPU"},       {"cuda", "CUDA"},   {"opengl", "OPENGL"}, {"opencl", "OPENCL"},
      {"mkldnn", "MKLDNN"}, {"ideep", "IDEEP"}, {"hip", "HIP"},       {"fpga", "FPGA"}};
  for (int type = 0; type < COUNT_OF(names); type++) {
    assert_true(weft_device_type_is_valid(type));
    for (int upper = 0; upper < 2; upper++) {
      const char *name = NULL;
      assert_int_equal(weft_device_type_name(type, upper, &name), WEFT_OK);
      assert_string_equal(name, names[type][upper]);
      assert_parses(name, type, 0);
    }
  }
  assert_parses("Cuda:1", WEFT_DEVICE_CUDA, 1);
  assert_parses("openCL:2147483647", WEFT_DEVICE_OPENCL, INT_MAX);
}

static void invalid_types_are_named(void **state) {
  (void)state;
  static const int invalid[] = {-1, WEFT_DEVICE_FPGA + 1, INT_MAX, INT_MIN};
  for (int i = 0; i < COUNT_OF(invalid); i++) {
    char digits[16];
    (void)snprintf(digits, sizeof digits, "%d", invalid[i]);
    const char *name = NULL;
    const weft_device_info *info = NULL;
    int count = 0;
    assert_false(weft_device_type_is_valid(invalid[i]));
    assert_failure(weft_device_type_name(invalid[i], false, &name), WEFT_TYPE_ERROR, digits);
    assert_failure(weft_device_count(invalid[i], &count), WEFT_TYPE_ERROR, digits);
    assert_failure(weft_device_describe(invalid[i], 0, &info), WEFT_TYPE_ERROR, digits);
  }
}

static void malformed_devices_are_quoted(void **state) {
  (void)state;
  static const char *const malformed[] = {
      "",        "gpu",     "cud",     "cudas",    "cuda:",           ":0",
      "cuda:-1", "cuda:+1", "cuda: 1", "cuda:1:2", "cuda:2147483648", "cuda:99999999999999999999"};
  weft_device_type type = WEFT_DEVICE_CPU;
  int index = 0;
  for (int i = 0; i < COUNT_OF(malformed); i++) {
    assert_failure(weft_device_parse(malformed[i], &type, &index), WEFT_TYPE_ERROR, malformed[i]);
  }
  assert_failure(weft_device_parse("gpu", &type, &index), WEFT_TYPE_ERROR, "ideep, hip or fpga");
  assert_failure(weft_device_parse(NULL, &type, &index), WEFT_TYPE_ERROR, "NULL");
}

static void a_missing_device_is_never_the_cpu(void **state) {
  (void)state;
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  device *opened = NULL;
  options.device = "CPU:0";
  assert_int_equal(devices_open(&options, &opened), WEFT_OK);
  assert_null(opened);
  options.device = "cpu:1";
  assert_failure(devices_open(&options, &opened), WEFT_NOT_SUPPORTED_ERROR, "cpu:1");
  options.device = "hip:1000";
  assert_failure(devices_open(&options, &opened), WEFT_NOT_SUPPORTED_ERROR, "hip");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(names_round_trip),
      cmocka_unit_test(invalid_types_are_named),
      cmocka_unit_test(malformed_devices_are_quoted),
      cmocka_unit_test(a_missing_device_is_never_the_cpu),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
