/* Lists of named strings, such as configuration entries. Each key occurs once. */
#ifndef WEFT_ORT_PAIRS_H
#define WEFT_ORT_PAIRS_H

#include "entry.h"

/* Zeroed, it is empty. It owns its strings. */
struct OrtKeyValuePairs {
  char **keys, **values;
  size_t count;
};

OrtStatus *pairs_set(OrtKeyValuePairs *pairs, const char *key, const char *value);
OrtStatus *pairs_set_number(OrtKeyValuePairs *pairs, const char *key, int64_t value);
OrtStatus *pairs_set_each(OrtKeyValuePairs *pairs, const char *const *keys,
                          const char *const *values, size_t count);
OrtStatus *pairs_merge(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *more);
void pairs_clear(OrtKeyValuePairs *pairs);

/* A copy for ReleaseKeyValuePairs. */
OrtStatus *pairs_clone(const OrtKeyValuePairs *pairs, OrtKeyValuePairs **out);

/* A list to free, which borrows the strings; NULL if memory has run out. */
weft_setting *pairs_as_settings(const OrtKeyValuePairs *pairs);

#endif
