/* Element types, and reading and writing single elements of any of them. */
#ifndef WEFT_GRAPH_DATA_TYPE_H
#define WEFT_GRAPH_DATA_TYPE_H

#include "weftnn/core.h"

typedef weft_data_type data_type;
enum { DATA_TYPE_COUNT = WEFT_STRING + 1 };

const char *type_name(data_type type);
int type_bits(data_type type);
bool type_is_float(data_type type);
bool type_is_signed(data_type type); /* floats are */

static inline bool type_is_byte(data_type type) {
  return type == WEFT_INT8 || type == WEFT_UINT8;
}

static inline bool type_is_half(data_type type) {
  return type == WEFT_FLOAT16 || type == WEFT_BFLOAT16;
}

/* The bytes of `count` packed elements. */
size_t type_bytes(data_type type, int64_t count);

/* The range of an integer type, or of bool. */
int64_t type_lowest(data_type type);
uint64_t type_highest(data_type type);

/* Element `index` of `data`, which need not be aligned. A uint64 travels through the integer
 * functions as its bits. From real to integer, values are truncated and saturate, and NaN is 0;
 * between integers they wrap; to bool, anything but 0 is 1. */
double element_real(data_type type, const void *data, int64_t index);
int64_t element_int(data_type type, const void *data, int64_t index);
void element_set_real(data_type type, void *data, int64_t index, double x);
void element_set_int(data_type type, void *data, int64_t index, int64_t x);

/* WebNN's MLNumber, which holds any element exactly. Zeroed, it is absent. */
typedef struct {
  enum { NUMBER_ABSENT, NUMBER_REAL, NUMBER_SIGNED, NUMBER_UNSIGNED } kind;
  union {
    double real;
    int64_t integer; /* the bits, if unsigned */
  };
} number;

#define REAL_NUMBER(x) ((number){.kind = NUMBER_REAL, .real = (x)})
#define SIGNED_NUMBER(x) ((number){.kind = NUMBER_SIGNED, .integer = (x)})

number element_number(data_type type, const void *data, int64_t index);
double number_real(number x, double if_absent);

/* Stores `x` as WebNN casts an MLNumber: saturating, with fractions truncated. Absent is 0. */
void element_set_number(data_type type, void *data, int64_t index, number x);

#endif
