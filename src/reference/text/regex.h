/* Regular expressions over UTF-8, in the syntax of RE2, which ONNX prescribes.
 *
 * A pattern becomes a program whose threads all step through the text together, so a search takes
 * time in proportion to the text times the pattern. Nothing is captured. */
#ifndef WEFT_REFERENCE_TEXT_REGEX_H
#define WEFT_REFERENCE_TEXT_REGEX_H

#include "base/arena.h"

typedef struct regex regex;

typedef struct {
  const char *begin, *end;
} text_span;

/* `pattern` is valid UTF-8. The result lies in `memory`. */
weft_status regex_compile(const char *pattern, arena *memory, const regex **out_regex);

/* A search needs this much aligned scratch memory. */
size_t regex_state_bytes(const regex *r);

/* Finds the longest of the matches in `subject` that begin first, at or after `from`. With
 * `anchored`, only one that begins at `from` counts. */
bool regex_search(const regex *r, text_span subject, const char *from, bool anchored, void *state,
                  text_span *out_match);

/* Whether all of `string` matches. `memory` is aligned, has regex_matcher_bytes, and starts as
 * zeros. It remembers the steps that were taken, which makes later strings faster. */
bool regex_matches(const regex *r, const char *string, void *memory);
size_t regex_matcher_bytes(const regex *r);

#endif
