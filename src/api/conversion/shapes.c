/* Shape inference is one call on a builder that has no context. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/conversion/result.h"
#include "weftnn/names.h"

typedef struct {
  weft_builder *builder;
  arena *memory;
  const weft_dim_override *overrides;
  size_t override_count;
  weft_operand *inputs;
  size_t input_count;
} inference;

static weft_status named_size(const inference *in, const char *name, int64_t *out_size) {
  for (size_t i = in->override_count; i-- > 0;) {
    *out_size = in->overrides[i].size;
    if (!strcmp(in->overrides[i].name, name)) return WEFT_OK;
  }
  return weft_builder_dim(in->builder, name, 0, out_size);
}

static weft_status add_input(inference *in, const weft_shape *shape) {
  if (shape->rank > WEFT_MAX_RANK) {
    return error_set(WEFT_TYPE_ERROR, "an input has rank %zu, expected at most %d", shape->rank,
                     WEFT_MAX_RANK);
  }
  int64_t sizes[WEFT_MAX_RANK];
  for (size_t axis = 0; axis < shape->rank; axis++) {
    sizes[axis] = shape->sizes[axis];
    if (shape->names[axis]) TRY(named_size(in, shape->names[axis], &sizes[axis]));
  }
  const char *name = arena_format(in->memory, "input %zu", in->input_count);
  TRY_ALLOC(name);
  weft_operand operand =
      weft_builder_input(in->builder, name, shape->type, (weft_ints){shape->rank, sizes});
  in->inputs[in->input_count++] = operand;
  return weft_operand_status(in->builder, operand);
}

/* Turns a list of sizes into what the builder takes. */
static weft_status resolve_sizes(const inference *in, bool is_reshape, weft_argument *argument) {
  bool is_text = argument->kind == WEFT_ARGUMENT_TEXTS;
  size_t count = argument->value.ints.count;
  if ((!is_text && argument->kind != WEFT_ARGUMENT_INTS) || !argument->value.ints.items)
    return WEFT_OK;
  int64_t *sizes = ARENA_NEW(in->memory, int64_t, count);
  TRY_ALLOC(sizes);
  for (size_t i = 0; i < count; i++) {
    const char *word = is_text ? argument->value.texts.items[i] : "0";
    char *end;
    if (!word) return error_set(WEFT_TYPE_ERROR, "%s has NULL for item %zu", argument->name, i);
    sizes[i] = strtoll(word, &end, 10);
    if (end == word || *end) TRY(named_size(in, word, &sizes[i]));
    if (!is_text) sizes[i] = argument->value.ints.items[i];
    if (is_reshape && sizes[i] == -1) sizes[i] = WEFT_SIZE_INFERRED;
  }
  *argument = (weft_argument){argument->name, WEFT_ARGUMENT_INTS, {.ints = {count, sizes}}};
  return WEFT_OK;
}

static weft_status apply(const inference *in, const char *name, const weft_argument *given,
                         size_t count, weft_results *out_results) {
  weft_operator op;
  const weft_operator_info *info;
  TRY(weft_operator_parse(name, &op));
  TRY(weft_operator_describe(op, &info));
  weft_argument *arguments = ARENA_NEW(in->memory, weft_argument, count + info->parameter_count);
  TRY_ALLOC(arguments);
  for (size_t i = 0; i < count; i++) arguments[i] = given[i];
  size_t used = 0, total = count;
  for (size_t i = 0; i < info->parameter_count; i++) {
    const weft_parameter_info *p = info->parameters[i];
    if (p->kind == WEFT_PARAMETER_OPERANDS) {
      used = in->input_count;
      arguments[total++] =
          (weft_argument){p->name, WEFT_ARGUMENT_OPERANDS, {.operands = {used, in->inputs}}};
    } else if (p->kind == WEFT_PARAMETER_OPERAND && used < in->input_count) {
      arguments[total++] = (weft_argument){p->name, WEFT_ARGUMENT_OPERAND, {in->inputs[used++]}};
    }
    for (size_t k = 0; p->dynamic && k < count; k++) {
      if (!given[k].name || strcmp(given[k].name, p->name) != 0) continue;
      TRY(resolve_sizes(in, !strcmp(info->name, "reshape"), &arguments[k]));
    }
  }
  if (used < in->input_count) {
    return error_set(WEFT_TYPE_ERROR, "%s has %zu inputs, expected at most %zu", info->name,
                     in->input_count, used);
  }
  *out_results = weft_builder_apply(in->builder, op, arguments, total);
  return weft_operand_status(in->builder, out_results->first);
}

static weft_status read_axes(const weft_argument *axes, int64_t rank, unsigned *out_set) {
  *out_set = 0;
  for (size_t i = 0; axes && i < axes->value.ints.count; i++) {
    int64_t given = axes->value.ints.items[i], axis = given < 0 ? given + rank : given;
    if (axis < 0 || axis >= rank || *out_set >> axis & 1) {
      return error_set(WEFT_TYPE_ERROR, "axes has %lld, expected distinct axes below %d",
                       (long long)given, (int)rank);
    }
    *out_set |= 1U << axis;
  }
  return WEFT_OK;
}

/* squeeze and unsqueeze, as the reshape that each is. */
static weft_status change_rank(const inference *in, bool adds, const weft_argument *axes,
                               size_t count, weft_results *out_results) {
  bool has_axes = count == 1 && axes->name && !strcmp(axes->name, "axes") &&
                  axes->kind == WEFT_ARGUMENT_INTS && axes->value.ints.items &&
                  axes->value.ints.count <= WEFT_MAX_RANK;
  if (in->input_count != 1 || (!has_axes && (adds || count > 0))) {
    return error_set(WEFT_TYPE_ERROR, "%s takes one input, and a list of axes",
                     adds ? "unsqueeze" : "squeeze");
  }
  const weft_value_info *input;
  TRY(weft_operand_describe(in->builder, in->inputs[0], &input));
  int rank = input->rank + (adds ? (int)axes->value.ints.count : 0);
  unsigned chosen;
  TRY(read_axes(has_axes ? axes : NULL, rank, &chosen));
  int64_t sizes[2 * WEFT_MAX_RANK];
  size_t kept = 0;
  for (size_t axis = 0, from = 0; axis < (size_t)rank; axis++) {
    bool is_chosen = chosen >> axis & 1;
    sizes[kept] = 1;
    if (!(adds && is_chosen))
      TRY(weft_operand_dim(in->builder, in->inputs[0], from++, &sizes[kept]));
    kept += adds || (has_axes ? !is_chosen : sizes[kept] != 1);
  }
  return apply(in, "reshape",
               &(weft_argument){"newShape", WEFT_ARGUMENT_INTS, {.ints = {kept, sizes}}}, 1,
               out_results);
}

static weft_status infer(inference *in, const char *op, weft_shapes inputs,
                         const weft_argument *arguments, size_t count, weft_shapes *out_shapes) {
  TRY(weft_builder_create(NULL, &in->builder));
  TRY_ALLOC(in->inputs = ARENA_NEW(in->memory, weft_operand, inputs.count));
  for (size_t i = 0; i < inputs.count; i++) TRY(add_input(in, &inputs.items[i]));
  weft_results results;
  bool adds = !strcasecmp(op, "unsqueeze");
  TRY(adds || !strcasecmp(op, "squeeze") ? change_rank(in, adds, arguments, count, &results)
                                         : apply(in, op, arguments, count, &results));
  weft_shape *shapes = ARENA_NEW(in->memory, weft_shape, results.count);
  TRY_ALLOC(shapes);
  for (size_t i = 0; i < results.count; i++) {
    const weft_value_info *info;
    TRY(weft_operand_describe(in->builder, weft_result(results, i), &info));
    shapes[i] = (weft_shape){info->type, (size_t)info->rank};
    for (int axis = 0; axis < info->rank; axis++) {
      const char *name = info->dim_names[axis];
      shapes[i].sizes[axis] = info->shape[axis];
      if (name) shapes[i].names[axis] = arena_string(in->memory, name, strlen(name));
    }
  }
  *out_shapes = (weft_shapes){results.count, shapes};
  return WEFT_OK;
}

weft_status weft_infer_shapes(const char *op, weft_shapes inputs, const weft_argument *arguments,
                              size_t argument_count, const weft_dim_override *overrides,
                              size_t override_count, const weft_shapes **out_shapes) {
  API_CLEAR(out_shapes);
  API_REQUIRE(op);
  if (inputs.count > 0) API_REQUIRE(inputs.items);
  if (argument_count > 0) API_REQUIRE(arguments);
  for (size_t i = 0; i < override_count; i++) {
    API_REQUIRE(overrides);
    API_REQUIRE(overrides[i].name);
  }
  BEGIN_RESULT();
  inference in = {NULL, &result->memory, overrides, override_count};
  weft_status status = infer(&in, op, inputs, arguments, argument_count, &result->shapes);
  weft_builder_release(in.builder);
  return result_finish(result, status, out_shapes);
}
