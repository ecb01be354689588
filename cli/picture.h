/* PNG and JPEG files as a model's input. */
#ifndef WEFT_CLI_PICTURE_H
#define WEFT_CLI_PICTURE_H

#include "arrays.h"
#include "settings.h"

bool is_picture(const char *path);

/* Turns a picture upright, and gives it the size, channels, layout and type of `input`. A size that
 * is dynamic stays the picture's own. */
bool picture_load(const char *path, const weft_value_info *input, const settings *s,
                  held_array *out);

#endif
