#include "api/session/trace.h"

#include <inttypes.h>
#include <string.h>

#include "api/session/providers.h"
#include "base/os/os.h"
#include "base/output_file.h"
#include "base/system.h"
#include "formats/onnx/model_proto.h"
#include "runtime/execute/profile.h"

enum { MAX_TRACE_BYTES = 64 << 20 };

/* A run and its steps as JSON, each event after a comma. As text, it does not depend on a model
 * that may be gone when the trace is written. */
typedef struct record {
  struct record *next;
  size_t length;
  char events[];
} record;

struct trace {
  atomic_int references;
  arena memory;
  const char *prefix, *path;    /* the second is NULL until the file has been written */
  map operators;                /* ONNX's name for the operator of each label */
  uint64_t start;               /* nanoseconds since 1970 */
  double began, read, compiled; /* by system_seconds */
  bool from_memory;
  int process, loader;     /* the second is a thread */
  record *_Atomic records; /* the latest first */
  atomic_size_t bytes, dropped;
  atomic_bool ended;
  work_turn turn; /* for writing the file */
};

static int thread_number(void) {
  static atomic_int count;
  static _Thread_local int own;
  if (own == 0) own = ++count;
  return own;
}

weft_status trace_create(const char *prefix, trace **out_trace) {
  trace *t = *out_trace = memory_alloc_zeroed(1, sizeof *t);
  TRY_ALLOC(t);
  t->references = 1;
  t->start = os_calendar_nanoseconds();
  t->began = system_seconds();
  t->process = os_process_id();
  t->loader = thread_number();
  TRY_ALLOC(t->prefix = arena_format(&t->memory, "%s", prefix));
  return WEFT_OK;
}

weft_status trace_end_reading(trace *t, const source_files *files) {
  if (!t) return WEFT_OK;
  const graph_proto *body = files->onnx_graph;
  for (const node_proto *n = body ? graph_proto_all_nodes(body) : NULL; n; n = n->next) {
    const char *label = arena_format(&t->memory, "%s", n->label);
    char *name = arena_format(&t->memory, "%s", n->op_type);
    TRY_ALLOC(label && name && map_put(&t->operators, label, strlen(label), name));
  }
  t->from_memory = !files->model->path;
  t->read = system_seconds();
  return WEFT_OK;
}

void trace_end_compiling(trace *t) {
  if (t) t->compiled = system_seconds();
}

bool trace_is_running(const trace *t) {
  return !t->ended;
}

uint64_t trace_start(const trace *t) {
  return t->start;
}

/* ---- Events ---- */

/* A name in a file need not be valid UTF-8, which JSON must be. */
static void add_escaped(text *out, const char *name) {
  const bool is_valid = utf8_check(name, 0) == WEFT_OK && !strchr(name, '\xc0');
  for (const char *c = name; *c; c++) {
    const unsigned char byte = (unsigned char)*c;
    if (byte < ' ' || byte == '"' || byte == '\\' || (byte > '~' && !is_valid)) {
      text_format(out, "\\u%04x", byte);
    } else {
      text_append(out, c, 1);
    }
  }
}

/* Up to the inside of the name's quotes. Times are whole microseconds. */
static void begin_event(const trace *t, text *out, const char *category, int thread, double start,
                        double end) {
  const int64_t from = (int64_t)((start - t->began) * 1e6), to = (int64_t)((end - t->began) * 1e6);
  text_format(out,
              "{\"cat\":\"%s\",\"pid\":%d,\"tid\":%d,\"dur\":%" PRId64 ",\"ts\":%" PRId64
              ",\"ph\":\"X\",\"name\":\"",
              category, t->process, thread, to - from, from);
}

static void add_session_event(const trace *t, text *out, const char *name, int thread, double start,
                              double end) {
  begin_event(t, out, "Session", thread, start, end);
  text_format(out, "%s\",\"args\":{}}", name);
}

/* Gives their bytes. */
static size_t add_shapes(text *out, const char *key, const tensor *tensors, int count) {
  size_t bytes = 0;
  const char *comma = "";
  text_format(out, ",\"%s_type_shape\":[", key);
  for (const tensor *x = tensors; x < tensors + count; x++) {
    if (!tensor_present(x)) continue;
    const char *type = x->type == WEFT_FLOAT32   ? "float"
                       : x->type == WEFT_FLOAT64 ? "double"
                                                 : type_name(x->type);
    text_format(out, "%s{\"%s\":[", comma, type);
    for (int axis = 0; axis < x->rank; axis++)
      text_format(out, "%s%" PRId64, axis ? "," : "", x->shape[axis]);
    text_format(out, "]}");
    comma = ",";
    bytes += tensor_bytes(x);
  }
  text_format(out, "]");
  return bytes;
}

typedef struct {
  const trace *trace;
  text *events;
  double start; /* of the run */
} recording;

/* A nested step is one event, as long as all the times that it ran. */
static void add_step_event(void *context, const step_cost *cost) {
  const recording *r = context;
  if (cost->start < r->start) return;
  const trace *t = r->trace;
  text *out = r->events;
  const step_call *call = cost->call;
  const step *s = call->step;
  const char *label = s->node->label, *own_name = op_get(s->node->op)->name;
  const char *onnx_name = map_get(&t->operators, label, strlen(label));
  text_format(out, ",\n");
  begin_event(t, out, "Node", thread_number(), cost->start, cost->start + cost->seconds);
  add_escaped(out, *label ? label : own_name);
  text_format(out, "_kernel_time\",\"args\":{\"op_name\":\"");
  add_escaped(out, onnx_name ? onnx_name : own_name);
  text_format(out, "\",\"provider\":\"%s\",\"kernel\":\"%s\",\"node_index\":\"%d\"",
              provider_of_device(s->device ? s->device->type : "cpu"), s->kind->name, cost->index);
  if (cost->depth > 0)
    text_format(out, ",\"depth\":\"%d\",\"runs\":\"%" PRId64 "\"", cost->depth, cost->runs);
  const size_t read = add_shapes(out, "input", call->inputs, s->input_count);
  const size_t written = add_shapes(out, "output", call->outputs, s->output_count);
  text_format(out,
              ",\"activation_size\":\"%zu\",\"parameter_size\":\"0\",\"output_size\":\"%zu\"}}",
              read, written);
}

static record *make_record(const trace *t, const execution *e, double start, double end) {
  text events = {0};
  profile_visit(e, add_step_event, &(recording){t, &events, start});
  text_format(&events, ",\n");
  add_session_event(t, &events, "model_run", thread_number(), start, end);
  record *made = events.exhausted ? NULL : memory_alloc(sizeof *made + events.length);
  if (made) memcpy(made->events, text_string(&events), made->length = events.length);
  text_free(&events);
  return made;
}

void trace_add_run(trace *t, const execution *e, double start) {
  const double end = system_seconds();
  if (t->ended) return;
  char message[ERROR_MESSAGE_SIZE];
  (void)snprintf(message, sizeof message, "%s", weft_error_message());
  record *made = t->bytes < MAX_TRACE_BYTES ? make_record(t, e, start, end) : NULL;
  error_format("%s", message);
  if (!made) {
    t->dropped++;
    return;
  }
  t->bytes += made->length + (size_t)2 * MEMORY_ALIGNMENT;
  made->next = t->records;
  while (!atomic_compare_exchange_weak(&t->records, &made->next, made)) continue;
}

/* ---- The file ---- */

/* Sessions that begin together must not write over each other's files. */
static const char *choose_path(trace *t) {
  struct tm parts = {0};
  os_local_time((time_t)(t->start / 1000000000), &parts);
  char date[32];
  date[strftime(date, sizeof date, "%Y-%m-%d_%H-%M-%S", &parts)] = '\0';
  for (int count = (int)(t->start / 1000000 % 1000);; count++) {
    const char *path = arena_format(&t->memory, "%s_%s_%03d.json", t->prefix, date, count);
    if (!path || !path_exists(path)) return path;
  }
}

static void free_records(record *list) {
  for (record *next; list; list = next) {
    next = list->next;
    memory_free(list);
  }
}

static void write_records(trace *t, output_file *file) {
  record *in_order = NULL;
  for (record *r = atomic_exchange(&t->records, NULL), *next; r; r = next) {
    next = r->next;
    r->next = in_order;
    in_order = r;
  }
  for (const record *r = in_order; r; r = r->next) output_file_write(file, r->events, r->length);
  free_records(in_order);
}

static weft_status write_file(trace *t, text *opening) {
  text_format(opening, "[\n");
  add_session_event(t, opening, t->from_memory ? "model_loading_array" : "model_loading_uri",
                    t->loader, t->began, t->read);
  text_format(opening, ",\n");
  add_session_event(t, opening, "session_initialization", t->loader, t->read, t->compiled);
  if (t->dropped > 0) {
    text_format(opening, ",\n");
    begin_event(t, opening, "Session", t->loader, t->compiled, t->compiled);
    text_format(opening, "runs_left_out\",\"args\":{\"count\":\"%zu\"}}", (size_t)t->dropped);
  }
  const char *path = choose_path(t);
  TRY_ALLOC(path && !opening->exhausted);
  output_file file;
  TRY(output_file_open(path, (file_privacy){0}, &file));
  output_file_write(&file, text_string(opening), opening->length);
  write_records(t, &file);
  output_file_write(&file, "\n]\n", 3);
  TRY(output_file_commit(&file));
  t->path = path;
  return WEFT_OK;
}

weft_status trace_end(trace *t, const char **out_path) {
  t->ended = true;
  work_turn_take(&t->turn);
  text opening = {0};
  const weft_status status = t->path ? WEFT_OK : write_file(t, &opening);
  text_free(&opening);
  if (t->path) *out_path = t->path;
  work_turn_give(&t->turn);
  return status;
}

void trace_retain(trace *t) {
  if (t) t->references++;
}

void trace_release(trace *t) {
  if (!t || --t->references > 0) return;
  if (t->compiled > 0 && !t->ended) {
    char message[ERROR_MESSAGE_SIZE];
    (void)snprintf(message, sizeof message, "%s", weft_error_message());
    (void)trace_end(t, &(const char *){NULL});
    error_format("%s", message);
  }
  free_records(t->records);
  map_free(&t->operators);
  arena_free(&t->memory);
  memory_free(t);
}
