/* The names of operators, their parameters and their choices, as weftnn/names.h gives them. */
#include "weftnn/names.h"

#include <strings.h>

#include "api/webnn/limits.h"
#include "api/webnn/signature.h"

#define MEMBERS(...)                    \
  (const weft_operator[]){__VA_ARGS__}, \
      sizeof((weft_operator[]){__VA_ARGS__}) / sizeof(weft_operator)

static const struct {
  const char *name;
  const weft_operator *members;
  size_t count;
} families[] = {
    [WEFT_FAMILY_ARG_MIN_MAX] = {"argMinMax", MEMBERS(WEFT_OP_ARG_MIN, WEFT_OP_ARG_MAX)},
    [WEFT_FAMILY_ELEMENT_WISE_BINARY] = {"elementWiseBinary",
                                         MEMBERS(WEFT_OP_ADD, WEFT_OP_SUB, WEFT_OP_MUL, WEFT_OP_DIV,
                                                 WEFT_OP_MAX, WEFT_OP_MIN, WEFT_OP_POW)},
    [WEFT_FAMILY_ELEMENT_WISE_LOGICAL] =
        {"elementWiseLogical",
         MEMBERS(WEFT_OP_EQUAL, WEFT_OP_NOT_EQUAL, WEFT_OP_GREATER, WEFT_OP_GREATER_OR_EQUAL,
                 WEFT_OP_LESSER, WEFT_OP_LESSER_OR_EQUAL, WEFT_OP_LOGICAL_NOT, WEFT_OP_LOGICAL_AND,
                 WEFT_OP_LOGICAL_OR, WEFT_OP_LOGICAL_XOR, WEFT_OP_IS_NAN, WEFT_OP_IS_INFINITE)},
    [WEFT_FAMILY_ELEMENT_WISE_UNARY] = {"elementWiseUnary",
                                        MEMBERS(WEFT_OP_ABS, WEFT_OP_CEIL, WEFT_OP_COS, WEFT_OP_ERF,
                                                WEFT_OP_EXP, WEFT_OP_FLOOR, WEFT_OP_IDENTITY,
                                                WEFT_OP_LOG, WEFT_OP_NEG, WEFT_OP_RECIPROCAL,
                                                WEFT_OP_ROUND_EVEN, WEFT_OP_SIN, WEFT_OP_SIGN,
                                                WEFT_OP_SQRT, WEFT_OP_TAN)},
    [WEFT_FAMILY_POOL2D] = {"pool2d",
                            MEMBERS(WEFT_OP_AVERAGE_POOL2D, WEFT_OP_L2_POOL2D, WEFT_OP_MAX_POOL2D)},
    [WEFT_FAMILY_REDUCE] = {"reduce",
                            MEMBERS(WEFT_OP_REDUCE_L1, WEFT_OP_REDUCE_L2, WEFT_OP_REDUCE_LOG_SUM,
                                    WEFT_OP_REDUCE_LOG_SUM_EXP, WEFT_OP_REDUCE_MAX,
                                    WEFT_OP_REDUCE_MEAN, WEFT_OP_REDUCE_MIN, WEFT_OP_REDUCE_PRODUCT,
                                    WEFT_OP_REDUCE_SUM, WEFT_OP_REDUCE_SUM_SQUARE)},
};

weft_status weft_operator_describe(int op, const weft_operator_info **out_info) {
  API_REQUIRE(out_info);
  const signature *s;
  TRY(signature_get(op, &s));
  *out_info = &s->info;
  return WEFT_OK;
}

weft_status weft_operator_name(int op, const char **out_name) {
  API_REQUIRE(out_name);
  const signature *s;
  TRY(signature_get(op, &s));
  *out_name = s->info.name;
  return WEFT_OK;
}

weft_status weft_operator_parse(const char *name, weft_operator *out_op) {
  API_REQUIRE(name);
  API_REQUIRE(out_op);
  const op_def *row = op_find(name);
  if (!row || op_is_extension(row->id))
    return error_set(WEFT_TYPE_ERROR, "'%s' is not the name of a WebNN operator", name);
  *out_op = (weft_operator)row->id;
  return WEFT_OK;
}

static weft_status check_family(int family) {
  if (family >= 0 && family < COUNT_OF(families)) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "operator family is %d, expected 0 to %d", family,
                   COUNT_OF(families) - 1);
}

weft_status weft_family_name(int family, const char **out_name) {
  API_REQUIRE(out_name);
  TRY(check_family(family));
  *out_name = families[family].name;
  return WEFT_OK;
}

weft_status weft_family_parse(const char *name, weft_family *out_family) {
  API_REQUIRE(name);
  API_REQUIRE(out_family);
  for (int family = 0; family < COUNT_OF(families); family++) {
    if (strcasecmp(name, families[family].name) != 0) continue;
    *out_family = (weft_family)family;
    return WEFT_OK;
  }
  return error_set(WEFT_TYPE_ERROR, "'%s' is not the name of an operator family", name);
}

weft_status weft_family_operators(int family, const weft_operator **out_operators,
                                  size_t *out_count) {
  API_REQUIRE(out_operators);
  API_REQUIRE(out_count);
  TRY(check_family(family));
  *out_operators = families[family].members;
  *out_count = families[family].count;
  return WEFT_OK;
}

weft_status weft_operator_family(int op, weft_family *out_family) {
  API_REQUIRE(out_family);
  const char *name = NULL;
  TRY(weft_operator_name(op, &name));
  for (int family = 0; family < COUNT_OF(families); family++) {
    for (size_t i = 0; i < families[family].count; i++) {
      if ((int)families[family].members[i] != op) continue;
      *out_family = (weft_family)family;
      return WEFT_OK;
    }
  }
  return error_set(WEFT_TYPE_ERROR, "%s is in no operator family", name);
}
