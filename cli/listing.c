#include "listing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/files.h"
#include "report.h"

/* Of two runs of digits, the longer comes later. */
static int in_natural_order(const void *left, const void *right) {
  for (const char *a = *(char *const *)left, *b = *(char *const *)right;; a++, b++) {
    const size_t a_digits = strspn(a, "0123456789"), b_digits = strspn(b, "0123456789");
    if (a_digits && b_digits && a_digits != b_digits) return a_digits < b_digits ? -1 : 1;
    if (*a != *b || !*a) return (unsigned char)*a - (unsigned char)*b;
  }
}

static void add_name(listing *folder, const char *name) {
  const size_t count = folder->count++;
  if ((count & (count - 1)) == 0) {
    char **larger = allocate(2 * count, sizeof *larger);
    if (count) memcpy((void *)larger, (void *)folder->names, count * sizeof *larger);
    free((void *)folder->names);
    folder->names = larger;
  }
  folder->names[count] = format_new("%s", name);
}

bool listing_read(const char *path, listing *out) {
  *out = (listing){path};
  os_listing *entries = os_listing_open(path);
  if (!entries) return fail("cannot read the folder '%s': %s", path, strerror(errno));
  for (const char *name; (name = os_listing_next(entries));) {
    if (*name != '.') add_name(out, name);
  }
  os_listing_close(entries);
  if (out->count) qsort((void *)out->names, out->count, sizeof *out->names, in_natural_order);
  return true;
}

void listing_free(listing *folder) {
  for (int i = 0; i < folder->count; i++) free(folder->names[i]);
  free((void *)folder->names);
}

static bool matches(const char *pattern, const char *name) {
  const char *star = strchr(pattern, '*');
  if (!star) return strcmp(pattern, name) == 0;
  const size_t head = star - pattern, tail = strlen(star + 1), length = strlen(name);
  return length >= head + tail && strncmp(name, pattern, head) == 0 &&
         strcmp(name + length - tail, star + 1) == 0;
}

char *listing_next(const listing *folder, const char *pattern, int *at) {
  while (*at < folder->count) {
    const char *name = folder->names[(*at)++];
    if (matches(pattern, name)) {
      return format_new("%s%s%s", folder->path, *os_file_name(folder->path) ? "/" : "", name);
    }
  }
  return NULL;
}
