/* Characters' cases and categories, from tables of our own so that no locale has a say. */
#ifndef WEFT_REFERENCE_TEXT_UNICODE_H
#define WEFT_REFERENCE_TEXT_UNICODE_H

#include "graph/ops/strings.h"
#include "graph/strings.h"

/* Every `step`th character from `first` to `last` changes case by adding `shift`. */
typedef struct {
  uint32_t first, last, step;
  int32_t shift;
} case_run;

/* In ascending order. Each character becomes one other, so a sharp s has no capital. */
extern const case_run lower_runs[], upper_runs[];

/* Where each run of one general category begins, above the bits of that category's number. Its two
 * letters are at twice that number in `category_names`. */
enum { CATEGORY_BITS = 5 };
extern const uint32_t category_runs[];
extern const char category_names[];

extern const int lower_runs_count, upper_runs_count, category_runs_count;

/* Gives the length of `string` in its new case, and writes it unless `out` is NULL. It adds no
 * terminator. */
size_t unicode_change_case(const char *string, const case_options *options, char *out);

#endif
