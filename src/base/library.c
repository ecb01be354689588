#include "base/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

/* From bin/python or build/weftnn to the folder that holds lib/ or .venv/, and from a package's
 * folder to site-packages. */
enum { LEVELS_UP = 3 };

static void *load(const char *path) {
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Loads the last match, which among versioned names is the newest. */
static void *load_match(const char *pattern, char out_path[PATH_MAX]) {
  glob_t matches = {0};
  void *library = NULL;
  if (glob(pattern, 0, NULL, &matches) == 0) {
    (void)snprintf(out_path, PATH_MAX, "%s", matches.gl_pathv[matches.gl_pathc - 1]);
    library = load(out_path);
  }
  globfree(&matches);
  return library;
}

static bool cut_last_part(char *path) {
  char *slash = strrchr(path, '/');
  if (slash) *slash = '\0';
  return slash && slash != path;
}

static void load_companion(const library_search *search, const char *library_path) {
  char pattern[2 * PATH_MAX];
  char found[PATH_MAX];
  const char *slash = strrchr(library_path, '/');
  if (!search->companion || !slash) return;
  (void)snprintf(pattern, sizeof pattern, "%.*s/%s", (int)(slash - library_path), library_path,
                 search->companion);
  (void)load_match(pattern, found);
}

/* With an empty `root`, tries the absolute folders; otherwise the relative ones. */
static void *load_under(const library_search *search, const char *root) {
  for (const char *const *folder = search->folders; folder && *folder; folder++) {
    if ((**folder == '/') != (*root == '\0')) continue;
    for (const char *const *name = search->names; *name; name++) {
      char pattern[2 * PATH_MAX];
      char found[PATH_MAX];
      (void)snprintf(pattern, sizeof pattern, "%s%s%s/%s", root, *root ? "/" : "", *folder, *name);
      void *library = load_match(pattern, found);
      if (!library) continue;
      load_companion(search, found);
      return library;
    }
  }
  return NULL;
}

/* `file` is used up. It never looks in the root or in a folder directly under it, such as /tmp,
 * where other users can write. */
static void *load_near(const library_search *search, char *file) {
  void *library = NULL;
  for (int level = 0; level < LEVELS_UP && !library; level++) {
    if (!cut_last_part(file) || !strchr(file + 1, '/')) break;
    library = load_under(search, file);
  }
  return library;
}

static void *load_from_folders(const library_search *search) {
  static const char anchor = 0;
  char path[PATH_MAX];
  Dl_info own;
  void *library = NULL;
  if (dladdr(&anchor, &own) && realpath(own.dli_fname, path)) library = load_near(search, path);
  if (!library && realpath("/proc/self/exe", path)) library = load_near(search, path);
  const char *environment = getenv("VIRTUAL_ENV");
  if (!library && environment && *environment) library = load_under(search, environment);
  return library ? library : load_under(search, "");
}

weft_status library_open(const library_search *search, void **out_library) {
  const char *chosen = getenv(search->variable);
  if (chosen && *chosen) {
    *out_library = load(chosen);
    if (!*out_library) {
      return error_set(WEFT_NOT_SUPPORTED_ERROR, "cannot load %s: %s", search->variable, dlerror());
    }
    load_companion(search, chosen);
    return WEFT_OK;
  }
  for (const char *const *name = search->names; *name; name++) {
    *out_library = load(*name);
    if (*out_library) return WEFT_OK;
    if (name != search->names) continue;
    error_format("%s (install it, or set %s to its path)", dlerror(), search->variable);
  }
  *out_library = load_from_folders(search);
  return *out_library ? WEFT_OK : WEFT_NOT_SUPPORTED_ERROR;
}

weft_status library_bind(void *library, const library_symbol *symbols, void *out_table) {
  for (; symbols->name; symbols++) {
    void *address = dlsym(library, symbols->name);
    if (!address) return error_set(WEFT_NOT_SUPPORTED_ERROR, "%s", dlerror());
    memcpy((char *)out_table + symbols->offset, (const void *)&address, sizeof address);
  }
  return WEFT_OK;
}
