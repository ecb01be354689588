/* `weftnn check`: runs the cases in folders of test data, and counts those that differ. */
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "compare.h"
#include "folders.h"
#include "listing.h"
#include "phrases.h"
#include "report.h"
#include "session.h"

/* Bounds the search for cases, which symbolic links could make endless. */
enum { DEEPEST_FOLDER = 6 };

typedef struct {
  size_t passed, failed;
} tally;

static char *listing_first(const listing *folder, const char *pattern) {
  int at = 0;
  return listing_next(folder, pattern, &at);
}

static bool check_output(const session *job, const char *data, size_t index, double *worst_error) {
  weft_value found;
  held_array expected = {0};
  bool ok =
      succeeded(weft_execution_output_value(job->execution, index, &found)) &&
      numbered_file_load(data, "output", index, weft_model_output(job->model, index), &expected);
  const weft_value stored = held_array_value(&expected);
  ok = ok && compare_values(&found, &stored, job->settings, worst_error);
  held_array_free(&expected);
  return ok;
}

static bool is_quantized(const weft_model *model) {
  for (size_t i = 0; i < weft_model_step_count(model); i++) {
    /* Kernels such as "dequantize", "quantized add" and "integer gemm". */
    const char *kernel = weft_model_step(model, i)->kernel;
    if (strstr(kernel, "quantize") || strstr(kernel, "integer ")) return true;
  }
  return false;
}

static const char *tolerance_advice(const session *job) {
  if (job->settings->given & FLAG(ATOL) || !is_quantized(job->model)) return "";
  return "\n      The model is quantised, so correct engines can differ by a few steps of its "
         "output's"
         "\n      scale, which the default tolerance does not allow. Set yours with --atol.";
}

static bool check_data_set(session *job, const char *data, double *worst_error) {
  if (!session_read_inputs(job, data)) return false;
  if (!succeeded(weft_execution_run(job->execution))) return fail("%s: %s", data, failure());
  size_t outputs = weft_model_output_count(job->model);
  if (numbered_file_exists(data, "output", outputs)) {
    return fail("%s has more than the model's %zu output%s", data, outputs, plural(outputs));
  }
  char *differences = NULL;
  for (size_t i = 0; i < outputs; i++) {
    if (check_output(job, data, i, worst_error)) continue;
    char *more = format_new("%s\n        output %zu '%s': %s", differences ? differences : "", i,
                            weft_model_output(job->model, i)->name, failure());
    free(differences);
    differences = more;
  }
  bool ok = !differences || fail("%s:%s%s", data, differences, tolerance_advice(job));
  free(differences);
  return ok;
}

static bool check_case(const listing *folder, const settings *s, double *worst_error) {
  char *model = listing_first(folder, "model.onnx");
  if (!model) model = listing_first(folder, "*.onnx");
  if (!model) model = listing_first(folder, "model.webnn");
  if (!model) model = listing_first(folder, "model.json");
  if (!model) return fail("found test data, but no model.onnx");
  session job;
  bool ok = session_open(model, s, &job);
  char *data;
  for (int at = 0; ok && (data = listing_next(folder, "test_data_set_*", &at)); free(data)) {
    ok = check_data_set(&job, data, worst_error);
  }
  session_close(&job);
  free(model);
  return ok;
}

static void report_case(const listing *folder, const settings *s, tally *results) {
  progress_show("Checking %s", folder->path);
  double worst_error = 0;
  if (check_case(folder, s, &worst_error)) {
    results->passed++;
    print("ok    %s (largest difference %.3g)\n", folder->path, worst_error);
  } else {
    results->failed++;
    print("FAIL  %s\n      %s\n", folder->path, failure());
  }
  fflush(stdout);
}

static bool check_folder(const char *path, int depth, const settings *s, tally *results) {
  listing folder;
  bool ok = listing_read(path, &folder);
  char *child = listing_first(&folder, "test_data_set_*");
  if (child) {
    report_case(&folder, s, results);
    free(child);
  } else if (depth < DEEPEST_FOLDER) {
    for (int at = 0; ok && (child = listing_next(&folder, "*", &at)); free(child)) {
      if (is_folder(child)) ok = check_folder(child, depth + 1, s, results);
    }
  }
  listing_free(&folder);
  return ok;
}

static bool check(const settings *s) {
  tally results = {0};
  for (size_t i = 0; i < s->operands.count; i++) {
    size_t before = results.passed + results.failed;
    if (!check_folder(s->operands.items[i], 0, s, &results)) return false;
    if (results.passed + results.failed == before) {
      return fail(
          "found no test case in '%s', expected folders with model.onnx and test_data_set_0",
          s->operands.items[i]);
    }
  }
  size_t total = results.passed + results.failed;
  print("%zu passed, %zu failed\n", results.passed, results.failed);
  return !results.failed || fail("%zu of %zu case%s failed", results.failed, total, plural(total));
}

const command check_command = {
    .name = "check",
    .operands = "DIR...",
    .operand_count = ANY_NUMBER,
    .summary = "Run folders in ONNX's test-data layout, and report the differences",
    .flags = RUNNING_FLAGS | FLAG(RTOL) | FLAG(ATOL),
    .examples =
        "  weftnn check resnet50          (holds model.onnx and test_data_set_0/)\n"
        "  weftnn check cases --rtol 1e-3 --atol 1e-7\n"
        "  weftnn check models --device opencl\n",
    .run = check,
};
