#include "quantizing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "phrases.h"
#include "report.h"
#include "stopping.h"

enum { NAMES_SHOWN = 3 };

/* The tensors that fared alike. */
typedef struct weight_group {
  char *fate, *names;
  bool stayed;
  size_t count;
  uint64_t bytes, new_bytes;
} weight_group;

static char *describe_fate(const weft_weight_info *w) {
  const char *type = type_text(w->new_type);
  if (w->reason) {
    return format_new(w->new_type == w->type ? "%s%.0s" : "%s; exact in %s", w->reason, type);
  }
  if (w->block_size > 0) return format_new("%s, in blocks of %d", type, (int)w->block_size);
  return format_new(is_float(w->new_type) ? "%s" : "%s, by channel", type);
}

static void note_weight(void *context, const weft_weight_info *w) {
  quantizing *q = context;
  char *fate = describe_fate(w);
  size_t at = 0;
  while (at < q->group_count && strcmp(q->groups[at].fate, fate) != 0) at++;
  if (at == q->group_count) {
    weight_group *groups = allocate(++q->group_count, sizeof *groups);
    if (at > 0) memcpy(groups, q->groups, at * sizeof *groups);
    free(q->groups);
    q->groups = groups;
    groups[at] = (weight_group){fate, format_new("%s", w->name), w->reason != NULL};
  } else {
    free(fate);
  }
  weight_group *group = &q->groups[at];
  if (group->count > 0 && group->count <= NAMES_SHOWN) {
    char *names = format_new("%s, %s", group->names, group->count < NAMES_SHOWN ? w->name : "...");
    free(group->names);
    group->names = names;
  }
  group->count++;
  group->bytes += w->bytes;
  group->new_bytes += w->new_bytes;
}

static bool show_progress(void *context, uint64_t done, uint64_t total) {
  (void)context;
  if (done < total) {
    progress_show("Quantising: %d%% of %sB", (int)(100 * done / total), metric((double)total).text);
  } else {
    progress_show("Writing");
    stop_hold();
  }
  return true;
}

static bool has_inputs(const settings *s) {
  return s->input_folder || s->inputs.count > 0;
}

static bool run_model(const char *path, const settings *s, session *out_session) {
  if (!session_open(path, s, out_session) || !session_read_inputs(out_session, s->input_folder) ||
      !session_check_inputs(out_session)) {
    return false;
  }
  progress_show("Running %s", path);
  return succeeded(weft_execution_run(out_session->execution));
}

bool quantizing_start(quantizing *q, const settings *s, const weft_network *network,
                      weft_save_options *options) {
  q->file_bytes = weft_network_file_bytes(network);
  options->keep = s->keep.items;
  options->keep_count = s->keep.count;
  options->threads = s->model.threads;
  options->report = note_weight;
  options->progress = show_progress;
  options->quantize_context = q;
  return !has_inputs(s) || run_model(s->operands.items[0], s, &q->original);
}

static void print_groups(const quantizing *q, bool stayed, const char *title) {
  for (const weight_group *g = q->groups; g < q->groups + q->group_count; g++) {
    if (g->stayed != stayed) continue;
    print("%s%6zu tensor%-1s %9sB", title, g->count, plural(g->count),
          metric((double)g->bytes).text);
    if (g->new_bytes != g->bytes) print(" -> %sB", metric((double)g->new_bytes).text);
    print(": %s\n", g->fate);
    if (stayed) print("         %s\n", g->names);
    title = "";
  }
}

typedef struct {
  double error_squares, squares, largest;
  size_t count, differing;
} difference;

/* Elements that are NaN in both, or the same infinity, agree and do not count towards the size. */
static bool add_difference(const weft_array *found, const weft_array *expected, difference *d) {
  const bool is_text = expected->type == WEFT_STRING;
  held_array a = {0}, b = {0};
  const bool ok = is_text || (held_array_convert(found, WEFT_FLOAT64, &a) &&
                              held_array_convert(expected, WEFT_FLOAT64, &b));
  for (size_t i = 0, count = element_count(expected); ok && i < count; i++, d->count++) {
    if (is_text) {
      d->differing += strcmp(string_at(found, i), string_at(expected, i)) != 0;
      continue;
    }
    const double x = ((const double *)a.data)[i], y = ((const double *)b.data)[i];
    if (isfinite(y)) d->squares += y * y;
    if (x == y || (isnan(x) && isnan(y))) continue;
    const double error = isnan(x - y) ? INFINITY : fabs(x - y);
    d->differing++;
    d->error_squares += error * error;
    d->largest = fmax(d->largest, error);
  }
  held_array_free(&a);
  held_array_free(&b);
  return ok;
}

static bool print_error(const session *original, const session *quantized, size_t index) {
  const weft_value_info *info = weft_model_output(original->model, index);
  weft_value found, expected;
  if (!succeeded(weft_execution_output_value(quantized->execution, index, &found)) ||
      !succeeded(weft_execution_output_value(original->execution, index, &expected))) {
    return false;
  }
  difference d = {0};
  bool fits = found.count == expected.count;
  for (size_t i = 0; fits && i < found.count; i++) {
    fits = arrays_same_shape(&found.arrays[i], &expected.arrays[i]);
    if (fits && !add_difference(&found.arrays[i], &expected.arrays[i], &d)) return false;
  }
  print("  %s: ", info->name);
  if (!fits) {
    print("%s, was %s\n", describe_content(&found).text, describe_content(&expected).text);
  } else if (is_float(info->type)) {
    print("relative error %.3g, largest difference %.3g\n",
          d.differing ? sqrt(d.error_squares / d.squares) : 0, d.largest);
  } else {
    print("%zu of %zu elements differ\n", d.differing, d.count);
  }
  return true;
}

static bool print_errors(const quantizing *q, const settings *s) {
  /* The new file has the sizes that were fixed, and no longer their names. */
  settings fixed = *s;
  fixed.model.dim_count = 0;
  session job;
  bool ok = run_model(s->operands.items[1], &fixed, &job);
  if (ok) print("Against the original, on the inputs given:\n");
  for (size_t i = 0; ok && i < weft_model_output_count(job.model); i++) {
    ok = print_error(&q->original, &job, i);
  }
  session_close(&job);
  return ok || fail("'%s' is written, but did not run: %s", s->operands.items[1], failure());
}

bool quantizing_report(const quantizing *q, const settings *s) {
  print_groups(q, false, "Quantised:\n");
  print_groups(q, true, "Left in float:\n");
  weft_model_options reading = WEFT_MODEL_OPTIONS_INIT;
  reading.copy_weights = false;
  weft_network *written;
  /* Pages and modules cannot be read back. If they were to be run, print_errors says so. */
  if (weft_network_load(s->operands.items[1], &reading, &written) != WEFT_OK && !has_inputs(s))
    return true;
  const double bytes = (double)weft_network_file_bytes(written), before = (double)q->file_bytes;
  weft_network_release(written);
  if (bytes > 0) {
    print("Size: %sB -> %sB (%.3f)\n", metric(before).text, metric(bytes).text, bytes / before);
  }
  return !has_inputs(s) || print_errors(q, s);
}

void quantizing_free(quantizing *q) {
  for (size_t i = 0; i < q->group_count; i++) {
    free(q->groups[i].fate);
    free(q->groups[i].names);
  }
  free(q->groups);
  session_close(&q->original);
}
