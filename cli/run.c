/* `weftnn run`: runs a model once, and prints or saves its outputs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "classes.h"
#include "command.h"
#include "folders.h"
#include "phrases.h"
#include "report.h"
#include "session.h"
#include "stopping.h"
#include "summary.h"

enum { DEFAULT_TOP = 5 };

static bool get_output(const session *job, size_t index, weft_value *out_value) {
  return succeeded(weft_execution_output_value(job->execution, index, out_value));
}

static bool spare_file(const session *job, const char *path) {
  return numbered_files_spare(job->settings->output_folder, "output",
                              weft_model_output_count(job->model), path);
}

/* Fails if saving the outputs would remove an input, as one that an earlier run left. */
static bool spare_inputs(const session *job) {
  const settings *s = job->settings;
  bool ok = true;
  for (size_t i = 0; ok && i < s->inputs.count; i++) {
    const char *argument = s->inputs.items[i];
    ok = spare_file(job, argument);
    /* In NAME=FILE, either part may itself hold '='. */
    for (const char *sign = argument; ok && (sign = strchr(sign, '='));)
      ok = spare_file(job, ++sign);
  }
  for (size_t i = 0; ok && s->input_folder && i < job->input_count; i++) {
    char *path = format_new("%s/input_%zu.npy", s->input_folder, i);
    ok = spare_file(job, path);
    free(path);
  }
  return ok;
}

static bool save_outputs(const session *job, const char *folder) {
  stop_hold();
  bool ok = make_folders(folder);
  for (size_t i = 0; ok && i < weft_model_output_count(job->model); i++) {
    const weft_value_info *info = weft_model_output(job->model, i);
    const bool plain = info->kind == WEFT_VALUE_TENSOR && !info->optional;
    weft_value output;
    char *path = format_new("%s/output_%zu.%s", folder, i, plain ? "npy" : "pb");
    ok = get_output(job, i, &output) && succeeded(plain ? weft_array_save_npy(output.arrays, path)
                                                        : weft_value_save_pb(&output, info, path));
    free(path);
  }
  ok = ok && numbered_files_remove(folder, "output", weft_model_output_count(job->model));
  stop_allow();
  return ok;
}

/* Unless a file names the classes, the maps' keys do. */
static bool print_keyed_classes(const char *name, const weft_array *maps, size_t top,
                                const labels *names) {
  const size_t count = element_count(maps);
  labels keys = {"the keys", .names = {.count = count, .items = allocate(count, sizeof(char *))}};
  for (size_t i = 0; i < count; i++) {
    keys.names.items[i] = maps->type == WEFT_STRING
                              ? format_new("%s", quoted(string_at(maps, i)).text)
                              : format_new("%" PRId64, ((const int64_t *)maps->data)[i]);
  }
  const bool ok = classes_print(name, &maps[1], top, names->path ? names : &keys);
  for (size_t i = 0; i < count; i++) free((void *)keys.names.items[i]);
  free((void *)keys.names.items);
  return ok;
}

/* The scores are the first output of floats: some classifiers give the winning class before it. */
static bool print_classes(const session *job, size_t top, const labels *names) {
  size_t index = 0;
  for (size_t i = weft_model_output_count(job->model); i-- > 0;) {
    if (is_float(weft_model_output(job->model, i)->type)) index = i;
  }
  const char *name = weft_model_output(job->model, index)->name;
  weft_value scores;
  if (!get_output(job, index, &scores)) return false;
  if (weft_model_output(job->model, index)->type == WEFT_STRING) {
    return fail("--top and --labels need scores, but output '%s' holds strings", name);
  }
  if (scores.kind == WEFT_VALUE_TENSOR) return classes_print(name, scores.arrays, top, names);
  if (scores.kind == WEFT_VALUE_MAP_SEQUENCE)
    return print_keyed_classes(name, scores.arrays, top, names);
  return fail("--top and --labels need scores, but output '%s' is %s", name,
              describe_content(&scores).text);
}

static bool report_outputs(const session *job, const labels *names) {
  const settings *s = job->settings;
  if (s->output_folder && !save_outputs(job, s->output_folder)) return false;
  if (s->top || s->labels) return print_classes(job, s->top ? s->top : DEFAULT_TOP, names);
  for (size_t i = 0; !s->output_folder && i < weft_model_output_count(job->model); i++) {
    weft_value output;
    if (!get_output(job, i, &output)) return false;
    if (!summary_print(weft_model_output(job->model, i)->name, &output)) return false;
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
            (!s->output_folder || spare_inputs(&job)) &&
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
