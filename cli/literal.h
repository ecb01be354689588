/* An input whose values are on the command line: 101,7592 or [[1,2],[3,4]]. */
#ifndef WEFT_CLI_LITERAL_H
#define WEFT_CLI_LITERAL_H

#include "arrays.h"

/* Whether `text` begins as values do, and names no file. */
bool is_literal(const char *text);

/* The values get the input's type. Nested lists give their shape. A flat list fills the input's
 * fixed sizes and its last dynamic one, and the other dynamic sizes are 1. */
bool literal_parse(const char *text, const weft_value_info *input, held_array *out);

#endif
