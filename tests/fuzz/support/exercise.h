/* What the fuzz targets do with a model that was accepted. */
#ifndef WEFT_TESTS_FUZZ_EXERCISE_H
#define WEFT_TESTS_FUZZ_EXERCISE_H

#include "harness.h"

/* Runs it on random inputs, in two sizes if it has dynamic ones, and reads the outputs. */
void exercise_model(weft_model *model);

/* Saves it in one of the formats. */
void exercise_network(const weft_network *network);

/* Loads the file to run it or, less often, to save or summarise it. */
void exercise_file(const char *path);

/* The same, without the summary, from memory, where a sanitizer sees a read past the end. */
void exercise_memory(byte_span model);

#endif
