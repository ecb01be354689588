/* Files that users hand over by mistake, so that an error can say what a file really is. */
#ifndef WEFT_FORMATS_MISTAKEN_H
#define WEFT_FORMATS_MISTAKEN_H

#include "base/error.h"

/* Whether the file is empty or of some other well-known kind. No model or tensor that weftnn reads
 * is, apart from the text formats, which the caller tries first. */
bool mistaken_file_is_known(const uint8_t *data, size_t size);

/* Fails with "expected <expected>, found <what the file is>". */
weft_status mistaken_file_error(const uint8_t *data, size_t size, const char *expected);

#endif
