/* Types, operators and identifiers. */
#include <string.h>
#include <strings.h>

#include "api/conversion/result.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/onnx_export/encode.h"
#include "formats/onnx_export/export.h"

weft_status weft_onnx_type_code(int type, int *out_code) {
  API_REQUIRE(out_code);
  const char *name;
  TRY(weft_data_type_name(type, &name));
  *out_code = onnx_type_code(type);
  return WEFT_OK;
}

weft_status weft_onnx_type_from_code(int code, weft_data_type *out_type) {
  API_REQUIRE(out_type);
  return onnx_type_from_code(code, out_type);
}

weft_status weft_operator_to_onnx(const char *name, const char **out_op_type) {
  API_REQUIRE(name);
  API_REQUIRE(out_op_type);
  const op_def *row = op_find(name);
  if (!row) return error_set(WEFT_TYPE_ERROR, "there is no operator '%s'", name);
  *out_op_type = onnx_operator_name(row->id);
  if (*out_op_type) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "no single ONNX operator does the work of %s",
                   row->name);
}

weft_status weft_operator_from_onnx(const char *op_type, const char **out_name) {
  static const struct {
    const char *op_type;
    op_id op;
  } special_cases[] = {{"Flatten", OP_RESHAPE},          {"Squeeze", OP_RESHAPE},
                       {"Unsqueeze", OP_RESHAPE},        {"GlobalAveragePool", OP_AVERAGE_POOL2D},
                       {"GlobalMaxPool", OP_MAX_POOL2D}, {"GlobalLpPool", OP_L2_POOL2D},
                       {"Upsample", OP_RESAMPLE2D}};
  API_CLEAR(out_name);
  API_REQUIRE(op_type);
  for (int op = 0; op < OP_COUNT && !*out_name; op++) {
    const char *counterpart = onnx_operator_name(op);
    if (counterpart && !strcasecmp(counterpart, op_type)) *out_name = op_get(op)->name;
  }
  for (int i = 0; i < COUNT_OF(special_cases); i++) {
    if (!strcasecmp(special_cases[i].op_type, op_type))
      *out_name = op_get(special_cases[i].op)->name;
  }
  if (*out_name) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "no single operator does the work of ONNX's '%s'",
                   op_type);
}

bool weft_identifier_is_valid(const char *name) {
  return name && identifier_is_valid(name);
}

weft_status weft_identifier_sanitize(const char *name, const weft_bytes **out_identifier) {
  API_CLEAR(out_identifier);
  API_REQUIRE(name);
  BEGIN_RESULT();
  const char *copy = arena_string(&result->memory, name, strlen(name));
  const char *identifier = copy ? identifier_sanitize(&result->memory, copy) : NULL;
  if (identifier) result->bytes = (weft_bytes){identifier, strlen(identifier)};
  return result_finish(result, WEFT_OK, out_identifier);
}

weft_status weft_namer_create(weft_namer **out_namer) {
  API_CLEAR(out_namer);
  BEGIN_RESULT();
  result->names.memory = &result->memory;
  return result_finish(result, WEFT_OK, out_namer);
}

weft_status weft_namer_unique(weft_namer *namer, const char *name, const char **out_identifier) {
  API_REQUIRE(namer);
  API_REQUIRE(name);
  API_REQUIRE(out_identifier);
  *out_identifier = name_pool_take_identifier(&((conversion_result *)namer)->names, name);
  return **out_identifier ? WEFT_OK : WEFT_OUT_OF_MEMORY_ERROR;
}
