/* Shared libraries that are loaded at run time. They stay loaded. */
#ifndef WEFT_BASE_LIBRARY_H
#define WEFT_BASE_LIBRARY_H

#include <stddef.h>

#include "weftnn/core.h"

typedef struct {
  const char *variable;     /* if this is set in the environment, it is the only path tried */
  const char *const *names; /* for the system's loader; NULL ends the list */
  /* Optional: glob patterns of folders to look in next, which NULL ends. A relative one is tried
   * under this library's folder, the running program's, and those above each. */
  const char *const *folders;
  const char *companion; /* optional: a glob pattern of what it loads by name from its folder */
  /* Optional: passes over a library that will not do, having set the error message. */
  bool (*accepts)(void *library, void *context);
  void *context;
} library_search;

/* A failure is a WEFT_NOT_SUPPORTED_ERROR that names the library and the variable, or else
 * has the reason why one was passed over. */
weft_status library_open(const library_search *search, void **out_library);

typedef struct {
  const char *name; /* NULL ends a list */
  size_t offset;    /* of its function pointer in the caller's table */
} library_symbol;

/* Fills a table of function pointers. A missing symbol is a WEFT_NOT_SUPPORTED_ERROR. */
weft_status library_bind(void *library, const library_symbol *symbols, void *out_table);

#endif
