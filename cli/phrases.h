/* Types, shapes and amounts in words. */
#ifndef WEFT_CLI_PHRASES_H
#define WEFT_CLI_PHRASES_H

#include "weftnn/value.h"

/* A short text that is returned by value, for use within one expression. */
typedef struct {
  char text[512];
} phrase;

const char *type_text(weft_data_type type);

/* "[batch, 3]". Negative sizes are shown by `names`, which may be NULL. */
phrase describe_sizes(int rank, const int64_t *sizes, const char *const *names);

/* "float32 [batch, 3]" */
phrase describe_value(const weft_value_info *value);
phrase describe_array(const weft_array *array);

/* "a sequence of 3 tensors", or what describe_array gives for a tensor. */
phrase describe_content(const weft_value *value);

/* The start of a string in quotes, with control characters as escapes. */
phrase quoted(const char *string);

/* "8.18 G": three digits and a metric prefix, ready for a unit. */
phrase metric(double amount);

static inline const char *plural(size_t count) {
  return count == 1 ? "" : "s";
}

#endif
