/* Calls on a builder, whose graph is then compiled and run, or saved. Each call begins with a byte:
 * an input, a constant, or an operator, whose parameters follow in the order of its description.
 * Every number takes one byte. seeds.py writes the same encoding. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/vector.h"
#include "exercise.h"

enum { CALL_INPUT, CALL_CONSTANT, FIRST_OPERATOR };
enum { MOST_OPERANDS = 64, MOST_ITEMS = 10, MOST_ARGUMENTS = 16, MOST_CONSTANT_BYTES = 1 << 16 };
enum { FIRST_DYNAMIC = 230, FIRST_ODD = 240, REAL_ZERO = 64, REAL_STEPS = 8 };

typedef struct {
  byte_span rest;
  weft_builder *builder;
  weft_operand operands[MOST_OPERANDS];
  int count;
  weft_named_operand outputs[2]; /* the last two results */
} script;

typedef union {
  int64_t ints[MOST_ITEMS];
  double reals[MOST_ITEMS];
  weft_operand operands[MOST_ITEMS];
} item_list;

static int next_byte(script *s) {
  if (s->rest.size == 0) return 0;
  s->rest.size--;
  return *s->rest.data++;
}

static int64_t next_int(script *s) {
  static const int64_t odd[256 - FIRST_ODD] = {
      -1,      -2,        -7,         256,       1000,       4096,       65535,     65536,
      1 << 24, (1 << 30), 2147483646, INT32_MAX, UINT32_MAX, -INT32_MAX, INT64_MAX, INT64_MIN};
  int byte = next_byte(s);
  int64_t size = byte;
  if (byte >= FIRST_ODD) return odd[byte - FIRST_ODD];
  if (byte >= FIRST_DYNAMIC) {
    fuzz_ok(weft_builder_dim(s->builder, byte % 2 ? "m" : "n", byte % 2 ? 8 : 0, &size));
  }
  return size;
}

static double next_real(script *s) {
  static const double odd[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-5, 1e-40, 3e38, -1e300};
  int byte = next_byte(s);
  return byte < FIRST_ODD ? (double)(byte - REAL_ZERO) / REAL_STEPS : odd[byte % COUNT_OF(odd)];
}

static weft_operand next_operand(script *s) {
  return s->operands[next_byte(s) % (s->count ? s->count : 1)];
}

static weft_ints next_ints(script *s, item_list *list) {
  size_t count = next_byte(s) % MOST_ITEMS;
  for (size_t i = 0; i < count; i++) list->ints[i] = next_int(s);
  return (weft_ints){count, list->ints};
}

static weft_argument next_list(script *s, const weft_parameter_info *p, item_list *list) {
  size_t count = next_byte(s) % MOST_ITEMS;
  if (p->kind == WEFT_PARAMETER_REALS) {
    for (size_t i = 0; i < count; i++) list->reals[i] = next_real(s);
    return (weft_argument){p->name, WEFT_ARGUMENT_REALS, {.reals = {count, list->reals}}};
  }
  for (size_t i = 0; i < count; i++) list->operands[i] = next_operand(s);
  return (weft_argument){p->name, WEFT_ARGUMENT_OPERANDS, {.operands = {count, list->operands}}};
}

static weft_argument next_argument(script *s, const weft_parameter_info *p, item_list *list) {
  switch (p->kind) {
  case WEFT_PARAMETER_OPERAND:
    return (weft_argument){p->name, WEFT_ARGUMENT_OPERAND, {.operand = next_operand(s)}};
  case WEFT_PARAMETER_BOOL:
    return (weft_argument){p->name, WEFT_ARGUMENT_BOOL, {.flag = next_byte(s) % 2}};
  case WEFT_PARAMETER_REAL:
  case WEFT_PARAMETER_NUMBER:
    return (weft_argument){p->name, WEFT_ARGUMENT_NUMBER, {.number = WEFT_REAL(next_real(s))}};
  case WEFT_PARAMETER_TEXT:
    return (weft_argument){p->name, WEFT_ARGUMENT_TEXT, {.text = "a \"label\"\n</script>"}};
  case WEFT_PARAMETER_OPERANDS:
  case WEFT_PARAMETER_REALS:
    return next_list(s, p, list);
  case WEFT_PARAMETER_UINT_OR_UINTS:
    if (next_byte(s) % 2 == 0) break;
    /* fall through */
  case WEFT_PARAMETER_UINTS:
  case WEFT_PARAMETER_CHOICES:
    return (weft_argument){p->name, WEFT_ARGUMENT_INTS, {.ints = next_ints(s, list)}};
  default:
    break;
  }
  return (weft_argument){p->name, WEFT_ARGUMENT_NUMBER, {.number = WEFT_INT(next_int(s))}};
}

/* An operand that stands for a failure is seldom kept, as it spoils all that uses it. */
static bool keep(script *s, weft_operand operand) {
  bool kept = fuzz_ok(weft_operand_status(s->builder, operand)) || fuzz_one_in(32);
  if (kept && s->count < MOST_OPERANDS) s->operands[s->count++] = operand;
  return kept;
}

static void add_operator(script *s, int op) {
  const weft_operator_info *info;
  weft_argument arguments[MOST_ARGUMENTS];
  item_list lists[MOST_ARGUMENTS];
  size_t count = 0;
  if (!fuzz_ok(weft_operator_describe(op, &info))) return;
  for (size_t i = 0; i < info->parameter_count; i++) {
    if (info->parameters[i]->optional && next_byte(s) % 2 == 0) continue;
    arguments[count++] = next_argument(s, info->parameters[i], &lists[i]);
  }
  weft_results results = weft_builder_apply(s->builder, op, arguments, count);
  for (size_t i = 0; i == 0 || (i < results.count && i < MOST_ITEMS); i++) {
    if (!keep(s, weft_result(results, i))) continue;
    s->outputs[1].operand = s->outputs[0].operand;
    s->outputs[0].operand = weft_result(results, i);
  }
}

static void add_source(script *s, bool constant) {
  item_list sizes;
  weft_data_type type = next_byte(s) % (WEFT_BOOL + 1);
  weft_ints shape = next_ints(s, &sizes);
  size_t bytes;
  if (!constant) {
    char name[16];
    snprintf(name, sizeof name, "x%d", s->count);
    keep(s, weft_builder_input(s->builder, name, type, shape));
  } else if (fuzz_ok(weft_array_byte_size(&(weft_array){type, shape.count, shape.items}, &bytes)) &&
             bytes <= MOST_CONSTANT_BYTES) {
    void *data = calloc(bytes + 1, 1);
    random_fill(&fuzz_random, type, data, (int64_t)bytes * 8 / type_bits(type), -3, 3);
    keep(s, weft_builder_constant(s->builder, type, shape, data, bytes));
    free(data);
  }
}

static void finish(script *s) {
  size_t count = s->outputs[1].operand.id ? 2 : 1;
  weft_network *network = NULL;
  weft_graph *compiled = NULL;
  weft_model *model = NULL;
  if (fuzz_one_in(4)) {
    if (fuzz_ok(weft_builder_build_network(s->builder, s->outputs, count, &network))) {
      exercise_network(network);
    }
  } else if (fuzz_ok(weft_builder_build(s->builder, s->outputs, count, &compiled)) &&
             fuzz_ok(weft_graph_model(compiled, &model))) {
    exercise_model(model);
  }
  weft_model_release(model);
  weft_graph_release(compiled);
  weft_network_release(network);
}

void fuzz_target(byte_span input) {
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  options.device = "cpu";
  options.threads = 1;
  options.reference = fuzz_one_in(6);
  weft_context *context = NULL;
  script s = {input, .outputs = {{"last"}, {"previous"}}};
  if (fuzz_ok(weft_context_create(&options, &context)) &&
      fuzz_ok(weft_builder_create(context, &s.builder))) {
    while (s.rest.size > 0) {
      int call = next_byte(&s) % 128;
      if (call < FIRST_OPERATOR) {
        add_source(&s, call == CALL_CONSTANT);
      } else {
        add_operator(&s, call - FIRST_OPERATOR);
      }
    }
    finish(&s);
  }
  weft_builder_release(s.builder);
  weft_context_release(context);
}
