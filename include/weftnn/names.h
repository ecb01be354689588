/* The operators' names, families and signatures. Everything here lives as long as the process.
 * Data types are named in core.h, and devices in device.h. */
#ifndef WEFTNN_NAMES_H
#define WEFTNN_NAMES_H

#include "weftnn/operators.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The operator's name as WebNN spells it, such as "reduceL1". An invalid `op` is a
 * WEFT_TYPE_ERROR. */
WEFT_API weft_status weft_operator_name(int op, const char **out_name);

/* The operator with this name, in any case. */
WEFT_API weft_status weft_operator_parse(const char *name, weft_operator *out_op);

/* The groups of operators that share a section of the specification. */
typedef enum weft_family {
  WEFT_FAMILY_ARG_MIN_MAX = 0,
  WEFT_FAMILY_ELEMENT_WISE_BINARY = 1,
  WEFT_FAMILY_ELEMENT_WISE_LOGICAL = 2,
  WEFT_FAMILY_ELEMENT_WISE_UNARY = 3,
  WEFT_FAMILY_POOL2D = 4,
  WEFT_FAMILY_REDUCE = 5,
} weft_family;

/* As above, with names such as "argMinMax" and "elementWiseBinary". */
WEFT_API weft_status weft_family_name(int family, const char **out_name);
WEFT_API weft_status weft_family_parse(const char *name, weft_family *out_family);

/* A family's members. */
WEFT_API weft_status weft_family_operators(int family, const weft_operator **out_operators,
                                           size_t *out_count);

/* An operator that is in no family is a WEFT_TYPE_ERROR. */
WEFT_API weft_status weft_operator_family(int op, weft_family *out_family);

typedef enum weft_parameter_kind {
  WEFT_PARAMETER_OPERAND = 0,
  WEFT_PARAMETER_OPERANDS = 1,
  WEFT_PARAMETER_BOOL = 2,
  WEFT_PARAMETER_INT = 3,  /* an IDL `long` */
  WEFT_PARAMETER_UINT = 4, /* an `unsigned long` */
  WEFT_PARAMETER_REAL = 5, /* finite */
  WEFT_PARAMETER_NUMBER = 6,
  WEFT_PARAMETER_CHOICE = 7,
  WEFT_PARAMETER_DATA_TYPE = 8,
  WEFT_PARAMETER_UINTS = 9,
  WEFT_PARAMETER_UINT_OR_UINTS = 10,
  WEFT_PARAMETER_REALS = 11,
  WEFT_PARAMETER_CHOICES = 12,
  WEFT_PARAMETER_TEXT = 13,
} weft_parameter_kind;

/* A parameter, option or result of an operator. */
typedef struct weft_parameter_info {
  const char *name;
  weft_parameter_kind kind;
  bool optional;             /* a member of WebNN's options; or a result that an option asks for */
  bool dynamic;              /* takes the tokens of dynamic dimensions */
  double default_value;      /* of an optional bool, integer, real, choice or data type */
  weft_texts choices;        /* each one's value is its index */
  weft_tensor_limits limits; /* of operands: their entry in opSupportLimits */
} weft_parameter_info;

typedef struct weft_operator_info {
  const char *name;
  /* The WebNN method's parameters in order, then its options, of which "label" is the first. */
  const weft_parameter_info *const *parameters;
  size_t parameter_count;
  const weft_parameter_info *const *results;
  size_t result_count;
  bool returns_list; /* the WebNN method returns a sequence */
} weft_operator_info;

/* The operators' values are consecutive from 0, so a failure ends a walk over them. */
WEFT_API weft_status weft_operator_describe(int op, const weft_operator_info **out_info);

#ifdef __cplusplus
}
#endif
#endif
