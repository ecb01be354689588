/* A folder's entries in natural order, in which "case_9" comes before "case_10". */
#ifndef WEFT_CLI_LISTING_H
#define WEFT_CLI_LISTING_H

#include <stdbool.h>

typedef struct {
  const char *path;
  char **names; /* but for those that begin with a dot */
  int count;
} listing;

/* It is to be freed even after a failure. */
bool listing_read(const char *path, listing *out);
void listing_free(listing *folder);

/* The path of the next entry from `*at` on that matches `pattern`, for `free`; or NULL. The pattern
 * may have one '*', for any text. */
char *listing_next(const listing *folder, const char *pattern, int *at);

#endif
