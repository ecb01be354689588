/* Lists of named values, such as bound inputs. Each name occurs once. */
#ifndef WEFT_ORT_NAMED_VALUES_H
#define WEFT_ORT_NAMED_VALUES_H

#include "value.h"

/* Zeroed, it is empty. */
typedef struct named_values {
  char **names;
  OrtValue **values; /* a reference, or NULL */
  size_t count;
} named_values;

/* The list's count if the name is not there. */
size_t named_values_find(const named_values *list, const char *name);
OrtStatus *named_values_set(named_values *list, const char *name, const OrtValue *value);
void named_values_clear(named_values *list);

#endif
