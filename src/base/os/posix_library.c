/* base/library.h on POSIX systems. The command does not compile this one. */
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/library.h"
#include "base/os/posix.h"

/* From bin/python or build/weftnn to the folder that holds lib/ or .venv/, and from a package's
 * folder to site-packages. */
enum { LEVELS_UP = 3 };

static void *load(const char *path) {
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

typedef struct {
  const library_search *search;
  char refusal[ERROR_MESSAGE_SIZE]; /* the first, or "" */
} seeker;

static void *load_if_accepted(seeker *s, const char *path) {
  void *library = load(path);
  if (!library || !s->search->accepts || s->search->accepts(library, s->search->context))
    return library;
  if (!*s->refusal) (void)snprintf(s->refusal, sizeof s->refusal, "%s", weft_error_message());
  return NULL;
}

/* Loads the last match that will do, which among versioned names is the newest. With no seeker, any
 * will. */
static void *load_match(seeker *s, const char *pattern, char out_path[PATH_MAX]) {
  glob_t matches = {0};
  void *library = NULL;
  for (size_t i = glob(pattern, 0, NULL, &matches) == 0 ? matches.gl_pathc : 0;
       !library && i-- > 0;) {
    (void)snprintf(out_path, PATH_MAX, "%s", matches.gl_pathv[i]);
    library = s ? load_if_accepted(s, out_path) : load(out_path);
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
  (void)load_match(NULL, pattern, found);
}

/* With an empty `root`, tries the absolute folders; otherwise the relative ones. */
static void *load_under(seeker *s, const char *root) {
  const library_search *search = s->search;
  for (const char *const *folder = search->folders; folder && *folder; folder++) {
    if ((**folder == '/') != (*root == '\0')) continue;
    for (const char *const *name = search->names; *name; name++) {
      char pattern[2 * PATH_MAX];
      char found[PATH_MAX];
      (void)snprintf(pattern, sizeof pattern, "%s%s%s/%s", root, *root ? "/" : "", *folder, *name);
      void *library = load_match(s, pattern, found);
      if (!library) continue;
      load_companion(search, found);
      return library;
    }
  }
  return NULL;
}

/* `file` is used up. It never looks in the root or in a folder directly under it, such as /tmp,
 * where other users can write. */
static void *load_near(seeker *s, char *file) {
  void *library = NULL;
  for (int level = 0; level < LEVELS_UP && !library; level++) {
    if (!cut_last_part(file) || !strchr(file + 1, '/')) break;
    library = load_under(s, file);
  }
  return library;
}

static void *load_from_folders(seeker *s) {
  static const char anchor = 0;
  char path[PATH_MAX];
  Dl_info own;
  void *library = NULL;
  if (dladdr(&anchor, &own) && realpath(own.dli_fname, path)) library = load_near(s, path);
  if (!library && os_program_path(path)) library = load_near(s, path);
  const char *environment = getenv("VIRTUAL_ENV");
  if (!library && environment && *environment) library = load_under(s, environment);
  return library ? library : load_under(s, "");
}

static void *seek(seeker *s) {
  const library_search *search = s->search;
  const char *chosen = getenv(search->variable);
  if (chosen && *chosen) {
    void *library = load_if_accepted(s, chosen);
    if (library) load_companion(search, chosen);
    if (!library && !*s->refusal) error_format("cannot load %s: %s", search->variable, dlerror());
    return library;
  }
  for (const char *const *name = search->names; *name; name++) {
    void *library = load_if_accepted(s, *name);
    if (library) return library;
    if (name != search->names || *s->refusal) continue;
    error_format("%s (install it, or set %s to its path)", dlerror(), search->variable);
  }
  return load_from_folders(s);
}

weft_status library_open(const library_search *search, void **out_library) {
  seeker s = {search};
  *out_library = seek(&s);
  if (*out_library) return WEFT_OK;
  return *s.refusal ? error_set(WEFT_NOT_SUPPORTED_ERROR, "%s", s.refusal)
                    : WEFT_NOT_SUPPORTED_ERROR;
}

weft_status library_bind(void *library, const library_symbol *symbols, void *out_table) {
  for (; symbols->name; symbols++) {
    void *address = dlsym(library, symbols->name);
    if (!address) return error_set(WEFT_NOT_SUPPORTED_ERROR, "%s", dlerror());
    memcpy((char *)out_table + symbols->offset, (const void *)&address, sizeof address);
  }
  return WEFT_OK;
}
