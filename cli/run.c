#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "classes.h"
#include "command.h"
#include "report.h"
#include "session.h"
#include "stopping.h"

enum { DEFAULT_TOP = 5, SHOWN_ELEMENTS = 10, PART_ELEMENTS = 1024 };

static bool make_folders(const char *path) {
  char *prefix = format_new("%s/", path);
  int error = 0;
  for (char *slash = strchr(prefix + 1, '/'); slash && !error; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (!is_folder(prefix) && mkdir(prefix, 0777) != 0) error = errno;
    *slash = '/';
  }
  free(prefix);
  return is_folder(path) || fail("cannot make the folder '%s': %s", path, strerror(error));
}

static bool get_output(const session *job, size_t index, weft_array *out_array) {
  return succeeded(weft_execution_output(job->execution, index, out_array));
}

static bool save_outputs(const session *job, const char *folder) {
  stop_hold();
  bool ok = make_folders(folder);
  for (size_t i = 0; ok && i < weft_model_output_count(job->model); i++) {
    weft_array output;
    char *path = format_new("%s/output_%zu.npy", folder, i);
    ok = get_output(job, i, &output) && succeeded(weft_array_save_npy(&output, path));
    free(path);
  }
  stop_allow();
  return ok;
}

/* `x` is element `index` of `array`, which is exact unless that has 64-bit integers. */
static void print_element(const weft_array *array, size_t index, double x) {
  if (array->type == WEFT_INT64) {
    print("%" PRId64, ((const int64_t *)array->data)[index]);
  } else if (array->type == WEFT_UINT64) {
    print("%" PRIu64, ((const uint64_t *)array->data)[index]);
  } else if (array->type == WEFT_BOOL) {
    print("%s", x != 0 ? "true" : "false");
  } else {
    print("%.*g", is_float(array->type) ? 6 : 10, x);
  }
}

/* Converts the elements from `start` on, at most a part's worth, so that a summary needs no copy
 * of a whole output. `start` is a multiple of PART_ELEMENTS. */
static bool read_part(const weft_array *array, size_t start, double out_part[PART_ELEMENTS],
                      size_t *out_count) {
  size_t left = element_count(array) - start, skipped_bytes;
  *out_count = left < PART_ELEMENTS ? left : PART_ELEMENTS;
  int64_t skipped = (int64_t)start, taken = (int64_t)*out_count;
  if (!succeeded(weft_array_byte_size(&(weft_array){array->type, 1, &skipped}, &skipped_bytes))) {
    return false;
  }
  weft_array part = {array->type, 1, &taken, (const char *)array->data + skipped_bytes};
  return succeeded(weft_array_convert(&part, WEFT_FLOAT64, out_part, *out_count * sizeof(double)));
}

static bool print_statistics(const weft_array *array) {
  double part[PART_ELEMENTS], low = NAN, high = NAN, sum = 0;
  size_t total = element_count(array), nans = 0, count;
  for (size_t start = 0; start < total; start += PART_ELEMENTS) {
    if (!read_part(array, start, part, &count)) return false;
    for (size_t i = 0; i < count; i++) {
      low = fmin(low, part[i]);
      high = fmax(high, part[i]);
      nans += isnan(part[i]) != 0;
      sum += isnan(part[i]) ? 0 : part[i];
    }
  }
  print(", min %.6g, max %.6g, mean %.6g", low, high, sum / (double)(total - nans));
  if (nans > 0) print(", %zu NaN", nans);
  return true;
}

static bool print_summary(const session *job, size_t index) {
  weft_array output;
  if (!get_output(job, index, &output)) return false;
  print("%s: %s", weft_model_output(job->model, index)->name, describe_array(&output).text);
  double first[PART_ELEMENTS];
  size_t count = 0;
  if (element_count(&output) > 0 && !read_part(&output, 0, first, &count)) return false;
  if (count > 1 && !print_statistics(&output)) return false;
  for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
    print(i == 0 ? "\n  " : " ");
    print_element(&output, i, first[i]);
  }
  print(count > SHOWN_ELEMENTS ? " ...\n" : "\n");
  return true;
}

/* The scores are the first output of floats: some classifiers give the winning class before it. */
static bool print_classes(const session *job, size_t top, const labels *names) {
  size_t index = 0;
  for (size_t i = weft_model_output_count(job->model); i-- > 0;) {
    if (is_float(weft_model_output(job->model, i)->type)) index = i;
  }
  weft_array scores;
  return get_output(job, index, &scores) &&
         classes_print(weft_model_output(job->model, index)->name, &scores, top, names);
}

static bool report_outputs(const session *job, const labels *names) {
  const settings *s = job->settings;
  if (s->output_folder && !save_outputs(job, s->output_folder)) return false;
  if (s->top || s->labels) return print_classes(job, s->top ? s->top : DEFAULT_TOP, names);
  for (size_t i = 0; !s->output_folder && i < weft_model_output_count(job->model); i++) {
    if (!print_summary(job, i)) return false;
  }
  return true;
}

static bool run(const settings *s) {
  session job = {0};
  labels names = {0};
  stop_after(s->timeout);
  bool ok = (!s->labels || labels_load(s->labels, &names)) &&
            session_open(s->operands.items[0], s, &job) &&
            session_read_inputs(&job, s->input_folder) && session_check_inputs(&job) &&
            succeeded(weft_execution_run(job.execution));
  stop_after(0);
  ok = ok && report_outputs(&job, &names);
  session_close(&job);
  labels_free(&names);
  return ok;
}

const command run_command = {
    .name = "run",
    .operands = "MODEL",
    .operand_count = 1,
    .summary = "Run a model, and print or save its outputs",
    .flags = RUNNING_FLAGS | FLAG(INPUT) | FLAG(INPUTS) | FLAG(OUTPUT) | FLAG(NORMALIZE) |
             FLAG(CROP) | FLAG(BGR) | FLAG(TOP) | FLAG(LABELS),
    .examples =
        "  weftnn run bert.onnx -i input_ids=ids.npy -i attention_mask=mask.npy -o results\n"
        "  weftnn run model.onnx --inputs test_data_set_0 --threads 2\n"
        "  weftnn run resnet.onnx -i cat.jpg --normalize imagenet --top 5 --labels labels.txt\n",
    .run = run,
};
