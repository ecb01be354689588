#include "support/wpt.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "graph/data_type.h"

typedef struct {
  weft_context *context;
  weft_builder *builder;
  json_object *test;
  json_object *operands; /* ids by name */
  arena memory;
  wpt_outcome outcome;
} wpt_run;

typedef struct {
  weft_data_type type;
  weft_ints shape;
  int64_t count;
  size_t bytes;
} descriptor;

#define member json_object_object_get
#define item json_object_array_get_idx
#define EACH_MEMBER json_object_object_foreach

static weft_number parse_number(json_object *json) {
  if (json_object_is_type(json, json_type_int)) return WEFT_INT(json_object_get_int64(json));
  if (json_object_is_type(json, json_type_double)) return WEFT_REAL(json_object_get_double(json));
  const char *digits = json_object_get_string(json);
  char *end;
  errno = 0;
  weft_number whole =
      *digits == '-' ? WEFT_INT(strtoll(digits, &end, 10)) : WEFT_UINT(strtoull(digits, &end, 10));
  return *end || errno ? WEFT_REAL(strtod(digits, NULL)) : whole;
}

static weft_ints parse_ints(wpt_run *r, json_object *list) {
  size_t count = json_object_array_length(list);
  int64_t *items = ARENA_NEW(&r->memory, int64_t, count);
  for (size_t i = 0; i < count; i++) items[i] = json_object_get_int64(item(list, i));
  return (weft_ints){count, items};
}

static descriptor parse_descriptor(wpt_run *r, json_object *json) {
  descriptor d = {.shape = parse_ints(r, member(json, "shape")), .count = 1};
  weft_data_type_parse(json_object_get_string(member(json, "dataType")), &d.type);
  for (size_t i = 0; i < d.shape.count; i++) d.count *= d.shape.items[i];
  d.bytes = type_bytes(d.type, d.count);
  return d;
}

static json_object *datum(json_object *data, int64_t index) {
  return json_object_is_type(data, json_type_array) ? item(data, (size_t)index) : data;
}

static void *parse_data(wpt_run *r, json_object *json, descriptor d) {
  void *data = arena_alloc(&r->memory, d.bytes, 1);
  json_object *values = member(json, "data");
  bool fill = !json_object_is_type(values, json_type_array) && type_bits(d.type) >= 8;
  for (int64_t i = 0; i < (fill ? 1 : d.count); i++) {
    weft_number x = parse_number(datum(values, i));
    if (x.kind == WEFT_NUMBER_REAL) {
      element_set_real(d.type, data, i, x.value.real);
    } else {
      element_set_int(d.type, data, i, x.value.int64);
    }
  }
  for (size_t done = type_bytes(d.type, 1); fill && done < d.bytes; done *= 2)
    memcpy((char *)data + done, data, done < d.bytes - done ? done : d.bytes - done);
  return data;
}

/* ---- Building ---- */

static void bind_name(wpt_run *r, const char *name, weft_operand operand) {
  json_object_object_add(r->operands, name, json_object_new_uint64(operand.id));
}

static weft_operand operand_named(const wpt_run *r, const char *name) {
  return (weft_operand){json_object_get_uint64(member(r->operands, name))};
}

static weft_argument parse_list(wpt_run *r, const weft_parameter_info *p, json_object *json) {
  size_t count = json_object_array_length(json);
  weft_operand *operands = ARENA_NEW(&r->memory, weft_operand, count);
  const char **texts = ARENA_NEW(&r->memory, const char *, count);
  double *reals = ARENA_NEW(&r->memory, double, count);
  for (size_t i = 0; i < count; i++) {
    texts[i] = json_object_get_string(item(json, i));
    operands[i] = operand_named(r, texts[i]);
    reals[i] = json_object_get_double(item(json, i));
  }
  switch (p->kind) {
  case WEFT_PARAMETER_OPERANDS:
    return (weft_argument){p->name, WEFT_ARGUMENT_OPERANDS, {.operands = {count, operands}}};
  case WEFT_PARAMETER_CHOICES:
    return (weft_argument){p->name, WEFT_ARGUMENT_TEXTS, {.texts = {count, texts}}};
  case WEFT_PARAMETER_REALS:
    return (weft_argument){p->name, WEFT_ARGUMENT_REALS, {.reals = {count, reals}}};
  default:
    return (weft_argument){p->name, WEFT_ARGUMENT_INTS, {.ints = parse_ints(r, json)}};
  }
}

static weft_argument parse_argument(wpt_run *r, const weft_parameter_info *p, json_object *json) {
  if (json_object_is_type(json, json_type_array)) return parse_list(r, p, json);
  const char *string = json_object_get_string(json);
  switch (p->kind) {
  case WEFT_PARAMETER_OPERAND:
    return (weft_argument){p->name, WEFT_ARGUMENT_OPERAND, {.operand = operand_named(r, string)}};
  case WEFT_PARAMETER_BOOL:
    return (weft_argument){p->name, WEFT_ARGUMENT_BOOL, {.flag = json_object_get_boolean(json)}};
  case WEFT_PARAMETER_CHOICE:
  case WEFT_PARAMETER_DATA_TYPE:
  case WEFT_PARAMETER_TEXT:
    return (weft_argument){p->name, WEFT_ARGUMENT_TEXT, {.text = string}};
  default:
    return (weft_argument){p->name, WEFT_ARGUMENT_NUMBER, {.number = parse_number(json)}};
  }
}

/* Parameters go by position and options by name, as in JavaScript. */
static json_object *find_argument(json_object *arguments, size_t position,
                                  const weft_parameter_info *p) {
  if (!p->optional) return member(item(arguments, position), p->name);
  json_object *last = item(arguments, json_object_array_length(arguments) - 1);
  return member(member(last, "options"), p->name);
}

static weft_status add_operator(wpt_run *r, json_object *json) {
  weft_operator op;
  const weft_operator_info *info;
  TRY(weft_operator_parse(json_object_get_string(member(json, "name")), &op));
  TRY(weft_operator_describe((int)op, &info));
  weft_argument *arguments = ARENA_NEW(&r->memory, weft_argument, info->parameter_count);
  size_t count = 0;
  for (size_t i = 0; i < info->parameter_count; i++) {
    const weft_parameter_info *p = info->parameters[i];
    json_object *given = find_argument(member(json, "arguments"), i, p);
    /* Another status than a case can expect, so that this never passes for a refusal. */
    if (!given && !p->optional) return error_set(WEFT_DATA_ERROR, "the case lacks %s", p->name);
    if (given) arguments[count++] = parse_argument(r, p, given);
  }
  weft_results results = weft_builder_apply(r->builder, (int)op, arguments, count);
  TRY(weft_operand_status(r->builder, weft_result(results, 0)));
  json_object *names = member(json, "outputs");
  size_t expected =
      json_object_is_type(names, json_type_array) ? json_object_array_length(names) : 1;
  if (results.count != expected)
    return error_set(WEFT_DATA_ERROR, "%zu outputs, expected %zu", results.count, expected);
  for (size_t i = 0; i < expected; i++)
    bind_name(r, json_object_get_string(datum(names, (int64_t)i)), weft_result(results, i));
  return WEFT_OK;
}

static weft_status add_inputs(wpt_run *r) {
  EACH_MEMBER(member(r->test, "inputs"), name, json) {
    descriptor d = parse_descriptor(r, json);
    weft_operand operand =
        json_object_get_boolean(member(json, "constant"))
            ? weft_builder_constant(r->builder, d.type, d.shape, parse_data(r, json, d), d.bytes)
            : weft_builder_input(r->builder, name, d.type, d.shape);
    TRY(weft_operand_status(r->builder, operand));
    if (json_object_object_length(r->operands) == 0) r->outcome.float32 = d.type == WEFT_FLOAT32;
    bind_name(r, name, operand);
  }
  return WEFT_OK;
}

static weft_status check_descriptors(wpt_run *r) {
  EACH_MEMBER(member(r->test, "expectedOutputs"), name, json) {
    descriptor d = parse_descriptor(r, json);
    const weft_value_info *info;
    TRY(weft_operand_describe(r->builder, operand_named(r, name), &info));
    bool same = info->type == d.type && (size_t)info->rank == d.shape.count &&
                memcmp(info->shape, d.shape.items, d.shape.count * sizeof(int64_t)) == 0;
    if (!same) return error_set(WEFT_DATA_ERROR, "%s has the wrong type or shape", name);
  }
  return WEFT_OK;
}

/* ---- Running ---- */

static int64_t float32_ordinal(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  int64_t magnitude = bits & INT32_MAX;
  return signbit(x) ? -magnitude : magnitude;
}

static double ulp_distance(weft_data_type type, const void *found, const void *expected,
                           int64_t i) {
  if (type == WEFT_FLOAT32)
    return fabs((double)(float32_ordinal(((const float *)found)[i]) -
                         float32_ordinal(((const float *)expected)[i])));
  if (type == WEFT_FLOAT16)
    return abs(((const uint16_t *)found)[i] - ((const uint16_t *)expected)[i]);
  /* Wrapping keeps the difference of any two 64-bit integers exact. */
  uint64_t difference =
      (uint64_t)element_int(type, found, i) - (uint64_t)element_int(type, expected, i);
  return (double)(difference < -difference ? difference : -difference);
}

static weft_status compare(wpt_run *r, json_object *json, weft_tensor *tensor) {
  descriptor d = parse_descriptor(r, json);
  void *found = arena_alloc(&r->memory, d.bytes, 1);
  const void *expected = parse_data(r, json, d);
  TRY(weft_context_read_tensor(r->context, tensor, found, d.bytes));
  json_object *tolerance = member(r->test, "tolerance");
  bool ulp = strcmp(json_object_get_string(member(tolerance, "metric")), "ULP") == 0;
  double allowed = json_object_get_double(member(tolerance, "value"));
  if (ulp && memcmp(found, expected, d.bytes) == 0) return WEFT_OK;
  for (int64_t i = 0; i < d.count; i++) {
    double x = element_real(d.type, found, i), y = element_real(d.type, expected, i);
    if (!ulp && isfinite(y)) y = json_object_get_double(datum(member(json, "data"), i));
    if (type_is_float(d.type) && x == y) continue;
    double distance = ulp ? ulp_distance(d.type, found, expected, i) : fabs(x - y);
    if (!isnan(x) && distance <= allowed) continue;
    return error_set(WEFT_DATA_ERROR,
                     "element %lld is %.9g, expected %.9g: off by %g, with %g allowed",
                     (long long)i, x, y, distance, allowed);
  }
  return WEFT_OK;
}

static weft_status make_tensor(wpt_run *r, const char *name, bool input, weft_named_tensor *out) {
  json_object *json = member(member(r->test, input ? "inputs" : "expectedOutputs"), name);
  descriptor d = parse_descriptor(r, json);
  out->name = name;
  TRY(weft_tensor_create(r->context, d.type, d.shape,
                         input ? WEFT_TENSOR_WRITABLE : WEFT_TENSOR_READABLE, &out->tensor));
  return input ? weft_context_write_tensor(r->context, out->tensor, parse_data(r, json, d), d.bytes)
               : WEFT_OK;
}

static void note_steps(wpt_run *r, const weft_model *model) {
  const char *device = weft_context_describe(r->context)->device;
  r->outcome.on_device = true;
  for (size_t i = 0; i < weft_model_step_count(model); i++) {
    const weft_step_info *step = weft_model_step(model, i);
    r->outcome.used_reference |= step->reference;
    r->outcome.on_device &= (strcmp(step->device, "cpu") == 0) == (strcmp(device, "cpu") == 0);
  }
}

static weft_status run_graph(wpt_run *r, weft_graph *graph, const weft_model *model) {
  size_t inputs = weft_model_input_count(model), count = inputs + weft_model_output_count(model);
  weft_named_tensor *tensors = ARENA_NEW(&r->memory, weft_named_tensor, count);
  weft_status status = WEFT_OK;
  note_steps(r, model);
  for (size_t i = 0; status == WEFT_OK && i < count; i++) {
    const weft_value_info *info =
        i < inputs ? weft_model_input(model, i) : weft_model_output(model, i - inputs);
    status = make_tensor(r, info->name, i < inputs, &tensors[i]);
  }
  if (status == WEFT_OK)
    status =
        weft_context_dispatch(r->context, graph, tensors, inputs, tensors + inputs, count - inputs);
  for (size_t i = inputs; status == WEFT_OK && i < count; i++) {
    json_object *expected = member(member(r->test, "expectedOutputs"), tensors[i].name);
    status = error_context(compare(r, expected, tensors[i].tensor), "%s", tensors[i].name);
  }
  for (size_t i = 0; i < count; i++) weft_tensor_release(tensors[i].tensor);
  return status;
}

static weft_status build_and_run(wpt_run *r) {
  json_object *expected = member(r->test, "expectedOutputs");
  weft_named_operand *outputs =
      ARENA_NEW(&r->memory, weft_named_operand, json_object_object_length(expected));
  size_t count = 0;
  EACH_MEMBER(expected, name, json) {
    (void)json;
    outputs[count++] = (weft_named_operand){name, operand_named(r, name)};
  }
  weft_graph *graph;
  weft_model *model;
  TRY(weft_builder_build(r->builder, outputs, count, &graph));
  weft_status status = weft_graph_model(graph, &model);
  if (status == WEFT_OK) status = run_graph(r, graph, model);
  weft_model_release(model);
  weft_graph_release(graph);
  return status;
}

static weft_status check_case(wpt_run *r) {
  TRY(weft_builder_create(r->context, &r->builder));
  TRY(add_inputs(r));
  json_object *operators = member(r->test, "operators");
  if (member(r->test, "throws")) {
    weft_status status = add_operator(r, item(operators, 0));
    return status == WEFT_TYPE_ERROR
               ? WEFT_OK
               : error_set(WEFT_DATA_ERROR, "status is %d, expected a type error", (int)status);
  }
  for (size_t i = 0; i < json_object_array_length(operators); i++)
    TRY(add_operator(r, item(operators, i)));
  TRY(check_descriptors(r));
  return member(r->test, "tolerance") ? build_and_run(r) : WEFT_OK;
}

wpt_outcome wpt_run_case(weft_context *context, json_object *test) {
  wpt_run r = {context, .test = test, .operands = json_object_new_object()};
  r.outcome.passed = check_case(&r) == WEFT_OK;
  if (!r.outcome.passed)
    snprintf(r.outcome.fault, sizeof r.outcome.fault, "%s", weft_error_message());
  weft_builder_release(r.builder);
  json_object_put(r.operands);
  arena_free(&r.memory);
  return r.outcome;
}
