/* What every entry of the table uses: the others' declarations, statuses and argument checks. */
#ifndef WEFT_ORT_ENTRY_H
#define WEFT_ORT_ENTRY_H

#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "weftnn/session.h"

#define ENTRY(result, name, ...) result ort_##name(__VA_ARGS__);
#define HINT(name)
#define MISSING(name)
#define NOTHING(name)
#define ZERO(result, name)
#include "entries.def"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A status is NULL on success. These never are, even when memory has run out. */
__attribute__((format(printf, 2, 3), returns_nonnull)) OrtStatus *fail(OrtErrorCode code,
                                                                       const char *format, ...);
__attribute__((returns_nonnull)) OrtStatus *no_memory(void);

/* The engine's status and message, with the code that ONNX Runtime has for such a failure. */
OrtStatus *engine_status(weft_status status);

#define TRY(call)                  \
  do {                             \
    OrtStatus *failure_ = (call);  \
    if (failure_) return failure_; \
  } while (0)

/* `names` is the pointers' source text, with commas between. */
OrtStatus *check_pointers(const char *function, const char *names, const void *const *pointers,
                          size_t count);

/* Returns from the entry if one of these arguments is NULL. */
#define REQUIRE(...)                                                             \
  do {                                                                           \
    const void *const pointers_[] = {__VA_ARGS__};                               \
    TRY(check_pointers(__func__, #__VA_ARGS__, pointers_, COUNT_OF(pointers_))); \
  } while (0)

/* The same for a list of pointers, and for each of them. An empty list may be NULL. */
#define REQUIRE_EACH(list, count)        \
  for (size_t i = 0; i < (count); i++) { \
    REQUIRE(list);                       \
    REQUIRE(list[i]);                    \
  }

/* Defines an entry that reads one thing from an object. */
#define GETTER(name, object_type, result_type, expression)           \
  OrtStatus *ort_##name(const object_type *self, result_type *out) { \
    REQUIRE(self, out);                                              \
    *out = (expression);                                             \
    return NULL;                                                     \
  }

/* Replaces an owned string with a copy of `text`, or with NULL. */
OrtStatus *replace_text(char **owned, const char *text);

#endif
