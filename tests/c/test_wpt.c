/* The Web Platform Tests of WebNN. WEFT_TEST_DEVICE names the device, by default "cpu". An argument
 * selects files by pattern, and lists their float32 cases that miss the device's kernels. */
#include <stdio.h>
#include <stdlib.h>

#include "base/os/files.h"
#include "support/testing.h"
#include "support/wpt.h"

enum { SKIPPED = 77 };

static const char *folder, *selection;

typedef struct {
  int cases, failed, float32, on_device, on_reference;
} tally;

static void run_file(weft_context *context, const char *path, tally *t) {
  json_object *file = json_object_from_file(path);
  assert_non_null(file);
  json_object *cases = json_object_object_get(file, "cases");
  for (size_t i = 0; i < json_object_array_length(cases); i++) {
    json_object *test = json_object_array_get_idx(cases, i);
    const char *name = json_object_get_string(json_object_object_get(test, "name"));
    wpt_outcome outcome = wpt_run_case(context, test);
    t->cases++;
    t->failed += !outcome.passed;
    if (!outcome.passed)
      print_error("FAIL %s: %s: %s\n", strrchr(path, '/') + 1, name, outcome.fault);
    if (!outcome.float32 || !json_object_object_get(test, "tolerance")) continue;
    t->float32++;
    t->on_device += outcome.on_device;
    t->on_reference += outcome.used_reference;
    bool missed = outcome.used_reference || !outcome.on_device;
    if (selection && missed && !weft_context_describe(context)->reference)
      print_message("NO KERNEL %s\n", name);
  }
  json_object_put(file);
}

/* A selection may end in '*'. */
static bool is_selected(const char *name) {
  const char *extension = strstr(name, ".json");
  if (!extension || !selection) return extension;
  const size_t length = strcspn(selection, "*");
  return strncmp(name, selection, length) == 0 && (selection[length] || name + length == extension);
}

static void run_suite(const char *suite, bool reference, int expected_cases) {
  const char *device = getenv("WEFT_TEST_DEVICE");
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  options.device = device && !reference ? device : "cpu";
  options.reference = reference;
  weft_context *context;
  assert_ok(weft_context_create(&options, &context));
  char path[PATH_MAX];
  const int length = snprintf(path, sizeof path, "%s/wpt-webnn/%s/", folder, suite);
  os_listing *files = os_listing_open(path);
  assert_non_null(files);
  tally t = {0};
  for (const char *name; (name = os_listing_next(files));) {
    snprintf(path + length, sizeof path - length, "%s", name);
    if (is_selected(name)) run_file(context, path, &t);
  }
  os_listing_close(files);
  weft_context_release(context);
  print_message("%s: %d of %d passed\n", suite, t.cases - t.failed, t.cases);
  if (t.float32 > 0 && !reference)
    print_message(
        "%s: of %d float32 cases, %d ran wholly on %s and %d used the reference evaluator\n", suite,
        t.float32, t.on_device, options.device, t.on_reference);
  assert_int_equal(t.failed, 0);
  if (!selection) assert_int_equal(t.cases, expected_cases);
}

static void validation(void **state) {
  (void)state;
  run_suite("validation", false, 2792);
}

static void conformance_tuned(void **state) {
  (void)state;
  run_suite("conformance", false, 2059);
}

static void conformance_reference(void **state) {
  (void)state;
  run_suite("conformance", true, 2059);
}

static void int4_tuned(void **state) {
  (void)state;
  run_suite("int4", false, 14);
}

static void int4_reference(void **state) {
  (void)state;
  run_suite("int4", true, 14);
}

int main(int argc, char **argv) {
  folder = getenv("WEFT_TEST_DATA");
  selection = argc > 1 ? argv[1] : NULL;
  if (!folder || !*folder) {
    puts("skipped: WEFT_TEST_DATA does not name the folder of conformance data");
    return SKIPPED;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(validation),
      cmocka_unit_test(conformance_tuned),
      cmocka_unit_test(conformance_reference),
      cmocka_unit_test(int4_tuned),
      cmocka_unit_test(int4_reference),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
