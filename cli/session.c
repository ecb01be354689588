#include "session.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/files.h"
#include "folders.h"
#include "literal.h"
#include "phrases.h"
#include "picture.h"
#include "report.h"

/* ---- Reading -i NAME=FILE. Either part may itself hold '='. ---- */

/* Finds the input with the longest name that `argument` begins with, and gives the file after it.
 * Gives NULL if there is none. */
static const char *match_input(const weft_model *model, const char *argument, size_t *out_index) {
  const char *file = NULL;
  for (size_t i = 0; i < weft_model_input_count(model); i++) {
    const char *name = weft_model_input(model, i)->name;
    size_t length = strlen(name);
    if (strncmp(argument, name, length) != 0 || argument[length] != '=') continue;
    if (file && file > argument + length) continue;
    file = argument + length + 1;
    *out_index = i;
  }
  return file;
}

/* Whether an argument that matches no input is NAME=FILE all the same, and not just a file. */
static bool has_name(const char *argument) {
  file_status status;
  return strchr(argument, '=') && !file_status_of(argument, &status);
}

static char *name_part(const char *argument) {
  return format_new("%.*s", (int)strcspn(argument, "="), argument);
}

static bool resolve_argument(const session *job, const char *argument, size_t *out_index,
                             const char **out_file) {
  *out_file = match_input(job->model, argument, out_index);
  if (*out_file) return true;
  if (has_name(argument)) {
    char *name = name_part(argument);
    succeeded(weft_model_find_input(job->model, name, out_index));
    free(name);
    return false;
  }
  *out_file = argument;
  *out_index = 0;
  return job->input_count == 1 ||
         fail("the model has %zu inputs, so '%s' needs a name: -i NAME=FILE", job->input_count,
              argument);
}

/* ---- Opening ---- */

/* An input that has a stored default is a constant, and no input of the model. So if -i names
 * something that the model lacks, it is loaded again with that name set free. */
static bool free_overridden_inputs(const char *path, session *job) {
  const string_list *given = &job->settings->inputs;
  string_list *names = &job->overrides;
  names->items = allocate(given->count, sizeof(const char *));
  for (size_t i = 0, index; i < given->count; i++) {
    const char *argument = given->items[i];
    if (has_name(argument) && !match_input(job->model, argument, &index)) {
      names->items[names->count++] = name_part(argument);
    }
  }
  if (names->count == 0) return true;
  weft_model_options options = job->settings->model;
  options.free_inputs = names->items;
  options.free_input_count = names->count;
  weft_model *freed;
  weft_status status = weft_model_load(path, &options, &freed);
  if (status == WEFT_TYPE_ERROR) return true; /* resolve_argument lists the names that exist. */
  if (!succeeded(status)) return false;
  weft_model_release(job->model);
  job->model = freed;
  return true;
}

bool session_open(const char *path, const settings *s, session *out_session) {
  session *job = out_session;
  *job = (session){.settings = s};
  if (!succeeded(weft_model_load(path, &s->model, &job->model))) return false;
  if (!free_overridden_inputs(path, job)) return false;
  job->input_count = weft_model_input_count(job->model);
  job->inputs = allocate(job->input_count, sizeof *job->inputs);
  if (!succeeded(weft_execution_create(job->model, &job->execution))) return false;
  weft_execution_set_timeout(job->execution, s->timeout);
  return true;
}

static void forget_inputs(session *job) {
  for (size_t i = 0; i < job->input_count; i++) held_array_free(&job->inputs[i]);
  job->made_bytes = 0;
}

void session_close(session *job) {
  weft_execution_release(job->execution);
  weft_model_release(job->model);
  forget_inputs(job);
  free(job->inputs);
  for (size_t i = 0; i < job->overrides.count; i++) free((void *)job->overrides.items[i]);
  free((void *)job->overrides.items);
}

/* ---- Inputs ---- */

static bool is_given(const session *job, size_t index) {
  return job->inputs[index].array.data || job->inputs[index].file;
}

weft_value session_input(const session *job, size_t index) {
  return is_given(job, index) ? held_array_value(&job->inputs[index])
                              : (weft_value){WEFT_VALUE_NONE};
}

static bool set_input(session *job, size_t index) {
  const weft_value value = session_input(job, index);
  return succeeded(weft_execution_set_input_value(job->execution, index, &value));
}

/* The model chooses the size of an input that the command makes, so --max-memory must hold for it.
 * It is counted as float32, in which it is made, with its dynamic sizes at 1. */
static bool reserve_made_input(session *job, const weft_value_info *input) {
  double bytes = sizeof(float);
  for (int axis = 0; axis < input->rank; axis++) {
    if (input->shape[axis] >= 0) bytes *= (double)input->shape[axis];
  }
  job->made_bytes += bytes;
  size_t limit = job->settings->max_memory;
  return !limit || job->made_bytes + (double)weft_memory_in_use() <= (double)limit ||
         fail("out of memory: input '%s', %s, would pass the limit of %zu bytes", input->name,
              describe_value(input).text, limit);
}

static bool read_argument(session *job, const char *argument) {
  size_t index;
  const char *file;
  if (!resolve_argument(job, argument, &index, &file)) return false;
  const weft_value_info *input = weft_model_input(job->model, index);
  if (is_given(job, index)) return fail("input '%s' is given twice", input->name);
  if (!*file) return fail("-i %s has nothing after '=', expected a file or values", argument);
  held_array *held = &job->inputs[index];
  if (is_literal(file)) return literal_parse(file, input, held) && set_input(job, index);
  bool loaded = is_picture(file) ? reserve_made_input(job, input) &&
                                       picture_load(file, input, job->settings, held)
                                 : held_array_load(file, input, held);
  return loaded && (set_input(job, index) || fail("%s: %s", file, failure()));
}

static bool is_overridden(const session *job, const char *name) {
  for (size_t i = 0; i < job->overrides.count; i++) {
    if (strcmp(job->overrides.items[i], name) == 0) return true;
  }
  return false;
}

static bool read_folder(session *job, const char *folder) {
  if (!is_folder(folder)) return fail("cannot read inputs from '%s': no such folder", folder);
  size_t number = 0, expected = job->input_count - job->overrides.count;
  for (size_t i = 0; i < job->input_count; i++) {
    const weft_value_info *input = weft_model_input(job->model, i);
    if (is_overridden(job, input->name)) continue;
    size_t k = number++;
    if (is_given(job, i)) continue;
    if (!numbered_file_load(folder, "input", k, input, &job->inputs[i])) {
      return fail("%s (the model has %zu input%s, and this one is '%s', %s)", failure(), expected,
                  plural(expected), input->name, describe_value(input).text);
    }
    if (!set_input(job, i)) return fail("%s/input_%zu: %s", folder, k, failure());
  }
  while (numbered_file_exists(folder, "input", number)) number++;
  return number == expected ||
         fail("%s has %zu input file%s, expected %zu, one for each of the model's inputs", folder,
              number, plural(number), expected);
}

bool session_read_inputs(session *job, const char *folder) {
  forget_inputs(job);
  const string_list *arguments = &job->settings->inputs;
  for (size_t i = 0; i < arguments->count; i++) {
    if (!read_argument(job, arguments->items[i])) return false;
  }
  return !folder || read_folder(job, folder);
}

/* From 0 to 1, by the recurrence of POSIX's drand48, which Windows lacks. */
static double next_uniform(uint64_t *state) {
  *state = (*state * 0x5DEECE66D + 11) % (UINT64_C(1) << 48);
  return (double)*state * 0x1p-48;
}

/* Floats are spread from -1 to 1. Integers are all `integer`. */
static bool invent_array(const weft_value_info *input, int integer, held_array *out) {
  if (input->kind != WEFT_VALUE_TENSOR || input->type == WEFT_STRING) {
    return fail("input '%s', %s, cannot be made up; give it with -i or --inputs", input->name,
                describe_value(input).text);
  }
  if (input->rank < 0) {
    return fail("input '%s' has no declared shape; give it with -i or --inputs", input->name);
  }
  int64_t *shape = allocate(input->rank, sizeof *shape);
  for (int axis = 0; axis < input->rank; axis++) {
    shape[axis] = input->shape[axis] < 0 ? 1 : input->shape[axis];
  }
  held_array reals;
  bool ok = held_array_create(WEFT_FLOAT32, input->rank, shape, &reals);
  uint64_t state = 0x300020001;
  for (size_t i = 0, count = ok ? element_count(&reals.array) : 0; i < count; i++) {
    ((float *)reals.data)[i] =
        is_float(input->type) ? (float)(2 * next_uniform(&state) - 1) : (float)integer;
  }
  free(shape);
  if (input->type == WEFT_FLOAT32) {
    *out = reals; /* A copy would double the peak memory that bench reports. */
    return ok;
  }
  ok = ok && held_array_convert(&reals.array, input->type, out);
  held_array_free(&reals);
  return ok;
}

static bool is_missing(const session *job, size_t index) {
  return !is_given(job, index) && !weft_model_input(job->model, index)->optional;
}

bool session_invent_inputs(session *job, int integer) {
  for (size_t i = 0; i < job->input_count; i++) {
    if (!is_missing(job, i)) continue;
    const weft_value_info *input = weft_model_input(job->model, i);
    if (!reserve_made_input(job, input) || !invent_array(input, integer, &job->inputs[i]))
      return false;
    if (!set_input(job, i)) return false;
  }
  return true;
}

bool session_check_inputs(const session *job) {
  size_t given = 0;
  for (size_t i = 0; i < job->input_count; i++) given += !is_missing(job, i);
  if (given == job->input_count) return true;
  fail("found %zu input%s, expected %zu; add -i NAME=FILE or --inputs DIR for:", given,
       plural(given), job->input_count);
  for (size_t i = 0; i < job->input_count; i++) {
    const weft_value_info *input = weft_model_input(job->model, i);
    if (is_missing(job, i))
      fail("%s\n  %s: %s", failure(), input->name, describe_value(input).text);
  }
  return false;
}
