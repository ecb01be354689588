/* Which way up a photograph is. Cameras store pixels as the sensor saw them, and a tag that says
 * how to turn them. */
#ifndef WEFT_CLI_EXIF_H
#define WEFT_CLI_EXIF_H

#include <stdbool.h>
#include <stdio.h>

/* To find an upright picture's pixel (x, y) among the stored ones, flip, then swap. */
typedef struct {
  bool flip_x, flip_y, swap;
} orientation;

/* Reads from the start of a file. One that is no JPEG, or has no valid tag, is upright. */
orientation exif_orientation(FILE *file);

#endif
