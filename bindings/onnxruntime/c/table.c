/* The table, and the entries that are no more than their line in entries.def. */
#include <stdio.h>

#include "entry.h"

#define RELEASE "1.32.0"

/* Like those below, these ignore their other arguments, which the caller cleans up. */
static OrtStatus *accept_hint(const char *name, const void *object) {
  return check_pointers(name, "the first argument", &object, 1);
}

static OrtStatus *refuse(const char *name) {
  return fail(ORT_NOT_IMPLEMENTED, "weftnn does not implement ONNX Runtime's %s", name);
}

#define ENTRY(result, name, ...)
#define HINT(name)                                   \
  static OrtStatus *ort_##name(const void *object) { \
    return accept_hint(#name, object);               \
  }
#define MISSING(name)                  \
  static OrtStatus *ort_##name(void) { \
    return refuse(#name);              \
  }
#define NOTHING(name) \
  static void ort_##name(void) {}
#define ZERO(result, name)         \
  static result ort_##name(void) { \
    return 0;                      \
  }
#include "entries.def"

static const OrtApi table = {
#define ENTRY(result, name, ...) ort_##name,
#define HINT(name) ort_##name,
#define MISSING(name) ort_##name,
#define NOTHING(name) ort_##name,
#define ZERO(result, name) ort_##name,
#include "entries.def"
};

static OrtStatus *refuse_compiling(void) {
  return refuse("OrtCompileApi");
}

/* The C# binding reads this second table as it starts, so it cannot be NULL like the others. Its
 * first entry releases an object, and all the rest give a status. */
const OrtCompileApi *ort_GetCompileApi(void) {
  static const struct {
    void (*release)(void);
    OrtStatus *(*others[31])(void);
  } entries = {ort_ReleaseModel, {[0 ... 30] = refuse_compiling}};
  return (const OrtCompileApi *)&entries;
}

/* The table only grows, so one serves every version. */
static const OrtApi *table_of_version(uint32_t version) {
  if (version >= 1 && version <= ORT_NEWEST_VERSION) return &table;
  /* There is no status to return, and most callers crash on the NULL without a word. */
  fprintf(stderr, "weftnn has versions 1 to %d of ONNX Runtime's C API, not %u\n",
          ORT_NEWEST_VERSION, version);
  return NULL;
}

static const char *version_text(void) {
  return RELEASE "+weftnn";
}

const char *ort_GetBuildInfoString(void) {
  return "weftnn " WEFT_VERSION ", standing in for ONNX Runtime " RELEASE;
}

const OrtApiBase *OrtGetApiBase(void) {
  static const OrtApiBase base = {table_of_version, version_text};
  return &base;
}
