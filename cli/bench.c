/* `weftnn bench`: times a model's load, its first run and its steady runs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/command.h"
#include "base/os/os.h"
#include "command.h"
#include "phrases.h"
#include "profile.h"
#include "report.h"
#include "steps.h"
#include "stopping.h"
#include "timing.h"

enum { LEAST_RUNS = 3, MOST_RUNS = 100000, MOST_PROFILED_RUNS = 25, MOST_SHOWN_INPUTS = 6 };
static const double DEFAULT_SECONDS = 2, WARM_UP_SHARE = 0.1, PROGRESS_PERIOD = 0.25;

typedef struct {
  double load, first_result, median, fastest; /* in seconds */
  size_t runs;
  double peak_rss_mib;
  step_profile profile;
} measurement;

static bool timed_run(const session *job, double *out_seconds) {
  double start = os_seconds();
  weft_status status = weft_execution_run(job->execution);
  *out_seconds = os_seconds() - start;
  return succeeded(status);
}

/* Reading or making up the inputs is no part of the time to the first result. */
static bool first_run(const settings *s, session *job, measurement *m) {
  progress_show("Loading %s", s->operands.items[0]);
  double start = os_seconds();
  if (!session_open(s->operands.items[0], s, job)) return false;
  m->load = os_seconds() - start;
  progress_show("Running for the first time");
  /* 1 is valid as a token, a mask or a length, but only 0 indexes a table of one row. */
  weft_status status = WEFT_TYPE_ERROR;
  for (int integer = 1; integer >= 0 && status == WEFT_TYPE_ERROR; integer--) {
    if (!session_read_inputs(job, s->input_folder) || !session_invent_inputs(job, integer))
      return false;
    start = os_seconds();
    status = weft_execution_run(job->execution);
    m->first_result = m->load + os_seconds() - start;
  }
  return succeeded(status);
}

static bool steady_runs(const settings *s, const session *job, measurement *m) {
  double budget = s->given & FLAG(SECONDS) ? s->seconds : DEFAULT_SECONDS;
  double spent = m->first_result - m->load, seconds;
  while (!s->runs && spent < budget * WARM_UP_SHARE) {
    if (!timed_run(job, &seconds)) return false;
    spent += seconds;
  }
  size_t least = s->runs ? s->runs : LEAST_RUNS, most = s->runs ? s->runs : MOST_RUNS;
  double *samples = allocate(most, sizeof *samples), shown = 0;
  bool ok = true;
  for (spent = 0; ok && m->runs < most && (m->runs < least || spent < budget); m->runs++) {
    ok = timed_run(job, &samples[m->runs]);
    spent += samples[m->runs];
    if (spent - shown < PROGRESS_PERIOD) continue;
    shown = spent;
    double done = fmin((double)(m->runs + 1) / (double)least, s->runs ? 1 : spent / budget);
    progress_show("Timing: %.0f%%, %.4g ms a run", 100 * fmin(done, 1), samples[m->runs] * 1e3);
  }
  m->median = sort_for_median(samples, m->runs);
  m->fastest = samples[0];
  m->peak_rss_mib = os_peak_resident_bytes() / (1 << 20);
  free(samples);
  return ok;
}

static void print_json(const session *job, const measurement *m) {
  step_counts steps = steps_count(job->model);
  const char *device = job->settings->model.device;
  print("{\"median_ms\": %.6g, \"min_ms\": %.6g, \"first_result_ms\": %.6g, \"load_ms\": %.6g, ",
        m->median * 1e3, m->fastest * 1e3, m->first_result * 1e3, m->load * 1e3);
  print("\"peak_rss_mib\": %.2f, \"runs\": %zu, \"device\": ", m->peak_rss_mib, m->runs);
  print_json_string(device ? device : "cpu");
  print(", \"steps\": %zu, \"cpu_steps\": %zu, \"reference_steps\": %zu", steps.all, steps.on_cpu,
        steps.on_reference);
  if (m->profile.steps) {
    print(", \"profile\": ");
    profile_print_json(&m->profile);
  }
  print("}\n");
}

static void print_text(const session *job, const measurement *m) {
  if (m->profile.steps) {
    profile_print(&m->profile);
    print("\n");
  }
  for (size_t i = 0; i < job->input_count && i < MOST_SHOWN_INPUTS; i++) {
    const weft_value given = session_input(job, i);
    print("%-13s %s: %s\n", i == 0 ? "Inputs" : "", weft_model_input(job->model, i)->name,
          describe_content(&given).text);
  }
  if (job->input_count > MOST_SHOWN_INPUTS) {
    print("%-13s and %zu more\n", "", job->input_count - MOST_SHOWN_INPUTS);
  }
  print("Compiled to   ");
  steps_print_split(job->model);
  print("Median        %.5g ms over %zu run%s\n", m->median * 1e3, m->runs, plural(m->runs));
  print("Fastest       %.5g ms\n", m->fastest * 1e3);
  print("First result  %.5g ms, with %.5g ms of loading\n", m->first_result * 1e3, m->load * 1e3);
  print("Peak memory   %.1f MiB\n", m->peak_rss_mib);
}

static bool bench(const settings *s) {
  session job = {0};
  measurement m = {0};
  stop_after(s->timeout);
  bool ok = first_run(s, &job, &m);
  stop_after(0);
  ok = ok && steady_runs(s, &job, &m);
  if (ok && (s->profile || s->page)) {
    ok = profile_measure(&job, m.runs < MOST_PROFILED_RUNS ? m.runs : MOST_PROFILED_RUNS,
                         &m.profile);
  }
  if (ok && s->page) ok = profile_draw(&job, &m.profile);
  if (ok) s->json ? print_json(&job, &m) : print_text(&job, &m);
  free(m.profile.steps);
  session_close(&job);
  return ok;
}

const command bench_command = {
    .name = "bench",
    .operands = "MODEL",
    .operand_count = 1,
    .summary = "Time a model, making up any inputs that are not given",
    .flags = RUNNING_FLAGS | FLAG(INPUT) | FLAG(INPUTS) | FLAG(PROFILE) | FLAG(PAGE) | FLAG(JSON) |
             FLAG(SECONDS) | FLAG(RUNS),
    .examples =
        "  weftnn bench bert.onnx --dim batch=1 --dim sequence=128 --threads 2\n"
        "  weftnn bench model.onnx --inputs test_data_set_0 --profile --page times.html\n"
        "  weftnn bench model.onnx --device opencl --json\n",
    .run = bench,
};
