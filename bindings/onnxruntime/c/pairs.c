/* Lists of named strings. */
#include "pairs.h"

#include <inttypes.h>
#include <stdio.h>

static size_t find(const OrtKeyValuePairs *pairs, const char *key) {
  size_t index = 0;
  while (index < pairs->count && strcmp(pairs->keys[index], key) != 0) index++;
  return index;
}

static OrtStatus *append_null(char ***list, size_t count) {
  char **longer = realloc(*list, (count + 1) * sizeof *longer);
  if (!longer) return no_memory();
  longer[count] = NULL;
  *list = longer;
  return NULL;
}

OrtStatus *pairs_set(OrtKeyValuePairs *pairs, const char *key, const char *value) {
  const size_t index = find(pairs, key);
  if (index < pairs->count) return replace_text(&pairs->values[index], value);
  TRY(append_null(&pairs->keys, index));
  TRY(append_null(&pairs->values, index));
  TRY(replace_text(&pairs->keys[index], key));
  OrtStatus *status = replace_text(&pairs->values[index], value);
  if (status) {
    free(pairs->keys[index]);
  } else {
    pairs->count++;
  }
  return status;
}

OrtStatus *pairs_set_number(OrtKeyValuePairs *pairs, const char *key, int64_t value) {
  char text[24];
  snprintf(text, sizeof text, "%" PRId64, value);
  return pairs_set(pairs, key, text);
}

OrtStatus *pairs_set_each(OrtKeyValuePairs *pairs, const char *const *keys,
                          const char *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!keys || !values || !keys[i] || !values[i] || !*keys[i])
      return fail(ORT_INVALID_ARGUMENT, "option %zu lacks a key or a value", i);
    TRY(pairs_set(pairs, keys[i], values[i]));
  }
  return NULL;
}

OrtStatus *pairs_merge(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *more) {
  for (size_t i = 0; i < more->count; i++) TRY(pairs_set(pairs, more->keys[i], more->values[i]));
  return NULL;
}

void pairs_clear(OrtKeyValuePairs *pairs) {
  for (size_t i = 0; i < pairs->count; i++) {
    free(pairs->keys[i]);
    free(pairs->values[i]);
  }
  free(pairs->keys);
  free(pairs->values);
  *pairs = (OrtKeyValuePairs){0};
}

OrtStatus *pairs_clone(const OrtKeyValuePairs *pairs, OrtKeyValuePairs **out) {
  OrtKeyValuePairs *copy = calloc(1, sizeof *copy);
  OrtStatus *status = copy ? pairs_merge(copy, pairs) : no_memory();
  if (status) ort_ReleaseKeyValuePairs(copy);
  *out = status ? NULL : copy;
  return status;
}

weft_setting *pairs_as_settings(const OrtKeyValuePairs *pairs) {
  weft_setting *settings = calloc(pairs->count + 1, sizeof *settings);
  for (size_t i = 0; settings && i < pairs->count; i++)
    settings[i] = (weft_setting){pairs->keys[i], pairs->values[i]};
  return settings;
}

void ort_CreateKeyValuePairs(OrtKeyValuePairs **out) {
  if (out) *out = calloc(1, sizeof **out);
}

void ort_AddKeyValuePair(OrtKeyValuePairs *pairs, const char *key, const char *value) {
  if (pairs && key && *key && value) ort_ReleaseStatus(pairs_set(pairs, key, value));
}

const char *ort_GetKeyValue(const OrtKeyValuePairs *pairs, const char *key) {
  if (!pairs || !key) return NULL;
  const size_t index = find(pairs, key);
  return index < pairs->count ? pairs->values[index] : NULL;
}

void ort_GetKeyValuePairs(const OrtKeyValuePairs *pairs, const char *const **out_keys,
                          const char *const **out_values, size_t *out_count) {
  if (out_keys) *out_keys = pairs ? (const char *const *)pairs->keys : NULL;
  if (out_values) *out_values = pairs ? (const char *const *)pairs->values : NULL;
  if (out_count) *out_count = pairs ? pairs->count : 0;
}

void ort_RemoveKeyValuePair(OrtKeyValuePairs *pairs, const char *key) {
  if (!ort_GetKeyValue(pairs, key)) return;
  const size_t index = find(pairs, key), last = --pairs->count;
  free(pairs->keys[index]);
  free(pairs->values[index]);
  pairs->keys[index] = pairs->keys[last];
  pairs->values[index] = pairs->values[last];
}

void ort_ReleaseKeyValuePairs(OrtKeyValuePairs *pairs) {
  if (pairs) pairs_clear(pairs);
  free(pairs);
}
