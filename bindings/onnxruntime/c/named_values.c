#include "named_values.h"

size_t named_values_find(const named_values *list, const char *name) {
  size_t index = 0;
  while (index < list->count && strcmp(list->names[index], name) != 0) index++;
  return index;
}

OrtStatus *named_values_set(named_values *list, const char *name, const OrtValue *value) {
  const size_t index = named_values_find(list, name);
  if (index == list->count) {
    char **names = realloc(list->names, (index + 1) * sizeof *names);
    if (names) list->names = names;
    OrtValue **values = realloc(list->values, (index + 1) * sizeof *values);
    if (values) list->values = values;
    if (!names || !values) return no_memory();
    names[index] = NULL;
    values[index] = NULL;
    TRY(replace_text(&names[index], name));
    list->count++;
  }
  OrtValue *earlier = list->values[index];
  list->values[index] = value_retain(value);
  ort_ReleaseValue(earlier);
  return NULL;
}

void named_values_clear(named_values *list) {
  for (size_t i = 0; i < list->count; i++) {
    free(list->names[i]);
    ort_ReleaseValue(list->values[i]);
  }
  free(list->names);
  free(list->values);
  *list = (named_values){0};
}
