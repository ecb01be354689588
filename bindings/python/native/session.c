/* Loading and describing sessions, and choosing their providers. */
#include "interrupt.h"

static bool read_setting(PyObject *Py_UNUSED(kept), PyObject *pair, void *out_setting) {
  weft_setting *setting = out_setting;
  return PyArg_ParseTuple(pair, "ss", &setting->key, &setting->value);
}

static const weft_setting *read_settings(PyObject *kept, PyObject *pairs, size_t *out_count) {
  return read_list(kept, pairs, sizeof(weft_setting), read_setting, out_count);
}

static bool read_initializer(PyObject *kept, PyObject *pair, void *out_initializer) {
  weft_initializer *initializer = out_initializer;
  PyObject *part;
  return PyArg_ParseTuple(pair, "sO", &initializer->name, &part) &&
         read_array(kept, part, &initializer->value);
}

/* The content is an array, whose memory stays where it is. */
static bool read_file(PyObject *Py_UNUSED(kept), PyObject *pair, void *out_file) {
  Py_buffer view;
  const char *name;
  if (!PyArg_ParseTuple(pair, "sy*", &name, &view)) return false;
  *(weft_memory_file *)out_file = (weft_memory_file){name, view.buf, (size_t)view.len};
  PyBuffer_Release(&view);
  return true;
}

/* An "O&" converter, from bytes or None. */
static int to_optional_path(PyObject *path, void *out_path) {
  return path == Py_None || PyArg_Parse(path, "y", out_path);
}

/* `fields` is a Recipe. */
static bool read_recipe(PyObject *kept, PyObject *fields, weft_model_options *model,
                        weft_session_options *o) {
  PyObject *model_fields, *settings, *initializers, *files;
  *o = (weft_session_options)WEFT_SESSION_OPTIONS_INIT;
  o->model = model;
  if (!PyArg_ParseTuple(fields, "OOOOO&O&", &model_fields, &settings, &initializers, &files,
                        to_optional_path, &o->trace_prefix, to_optional_path, &o->optimized_path) ||
      !read_model_options(kept, model_fields, model)) {
    return false;
  }
  o->settings = read_settings(kept, settings, &o->setting_count);
  if (!o->settings) return false;
  o->initializers = read_list(kept, initializers, sizeof(weft_initializer), read_initializer,
                              &o->initializer_count);
  if (!o->initializers) return false;
  o->files = read_list(kept, files, sizeof(weft_memory_file), read_file, &o->file_count);
  return o->files != NULL;
}

typedef struct {
  const char *data; /* a path, or a model of `size` bytes */
  Py_ssize_t size;
  int is_path;
  weft_session *old; /* in place of those, to compile it again */
  weft_model_options model;
  weft_session_options options;
  weft_session *made;
} session_request;

static weft_status make_session(void *request) {
  session_request *r = request;
  if (r->old) return weft_session_recompile(r->old, &r->model, &r->made);
  return r->is_path ? weft_session_load(r->data, &r->options, &r->made)
                    : weft_session_load_memory(r->data, (size_t)r->size, &r->options, &r->made);
}

KEEPING_FUNCTION(load_session) {
  session_request r = {0};
  PyObject *fields;
  weft_stop *cancel;
  if (!PyArg_ParseTuple(args, "y#pOO&", &r.data, &r.size, &r.is_path, &fields, to_stop, &cancel) ||
      (r.is_path && !PyArg_Parse(PyTuple_GetItem(args, 0), "y", &r.data)) ||
      !read_recipe(kept, fields, &r.model, &r.options)) {
    return NULL;
  }
  r.options.borrow_memory = true; /* An InferenceSession keeps its bytes. */
  return load_interruptibly(make_session, &r, cancel) ? wrap_session(r.made) : NULL;
}

KEEPING_FUNCTION(recompile_session) {
  session_request r = {0};
  PyObject *fields;
  if (!PyArg_ParseTuple(args, "O&O", to_session, &r.old, &fields) ||
      !read_model_options(kept, fields, &r.model)) {
    return NULL;
  }
  return load_interruptibly(make_session, &r, NULL) ? wrap_session(r.made) : NULL;
}

FUNCTION(create_session) {
  weft_model *model;
  weft_session *session;
  if (!PyArg_ParseTuple(args, "O&", to_model, &model)) return NULL;
  return succeeded(weft_session_create(model, &session)) ? wrap_session(session) : NULL;
}

static PyObject *make_input(const void *session, size_t index) {
  return make_value_info(weft_session_input(session, index));
}

static PyObject *make_default(const void *session, size_t index) {
  return make_input(session, weft_session_input_count(session) + index);
}

static PyObject *make_output(const void *session, size_t index) {
  return make_value_info(weft_session_output(session, index));
}

FUNCTION(session_ports) {
  weft_session *s;
  if (!PyArg_ParseTuple(args, "O&", to_session, &s)) return NULL;
  return Py_BuildValue("NNN", make_tuple(s, weft_session_input_count(s), make_input),
                       make_tuple(s, weft_session_default_count(s), make_default),
                       make_tuple(s, weft_session_output_count(s), make_output));
}

static PyObject *make_setting(const void *settings, size_t index) {
  const weft_setting *setting = (const weft_setting *)settings + index;
  return Py_BuildValue("NN", make_text(setting->key), make_text(setting->value));
}

FUNCTION(session_metadata) {
  weft_session *session;
  if (!PyArg_ParseTuple(args, "O&", to_session, &session)) return NULL;
  const weft_session_metadata *m = weft_session_describe(session);
  return Py_BuildValue("NNNLNNN", make_text(m->producer_name), make_text(m->domain),
                       make_text(m->description), (long long)m->version,
                       make_tuple(m->custom, m->custom_count, make_setting),
                       make_text(m->graph_name), make_text(m->graph_description));
}

FUNCTION(end_trace) {
  weft_session *session;
  const char *path;
  weft_status status;
  if (!PyArg_ParseTuple(args, "O&", to_session, &session)) return NULL;
  WITHOUT_GIL(status, weft_session_end_trace(session, &path));
  return succeeded(status) ? PyUnicode_DecodeFSDefault(path) : NULL;
}

FUNCTION(trace_start) {
  weft_session *session;
  if (!PyArg_ParseTuple(args, "O&", to_session, &session)) return NULL;
  return PyLong_FromUnsignedLongLong(weft_session_trace_start(session));
}

FUNCTION(provider_name) {
  Py_ssize_t index;
  const char *name;
  if (!PyArg_ParseTuple(args, "n", &index)) return NULL;
  WITHOUT_GIL(name, weft_provider_name((size_t)index)); /* It loads drivers. */
  return make_text(name);
}

KEEPING_FUNCTION(choose_provider) {
  const char *name;
  PyObject *pairs;
  size_t count;
  weft_provider provider;
  weft_status status;
  if (!PyArg_ParseTuple(args, "sO", &name, &pairs)) return NULL;
  const weft_setting *options = read_settings(kept, pairs, &count);
  if (!options) return NULL;
  WITHOUT_GIL(status, weft_provider_choose(name, options, count, &provider));
  if (!succeeded(status)) return NULL;
  return Py_BuildValue("sN", provider.device, PyBool_FromLong(provider.allow_tf32));
}

FUNCTION(set_seed) {
  long long seed;
  if (!PyArg_ParseTuple(args, "L", &seed)) return NULL;
  weft_set_seed(seed);
  Py_RETURN_NONE;
}

PyMethodDef session_functions[] = {
    ENTRY(load_session),
    ENTRY(recompile_session),
    ENTRY(create_session),
    ENTRY(session_ports),
    ENTRY(session_metadata),
    ENTRY(end_trace),
    ENTRY(trace_start),
    ENTRY(provider_name),
    ENTRY(choose_provider),
    ENTRY(set_seed),
    {NULL},
};
