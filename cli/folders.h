/* Folders of numbered inputs and outputs. */
#ifndef WEFT_CLI_FOLDERS_H
#define WEFT_CLI_FOLDERS_H

#include "arrays.h"

bool is_folder(const char *path);

/* Makes a folder, with any that it lies in. */
bool make_folders(const char *path);

/* Whether `folder` has <stem>_<index>.pb or .npy. */
bool numbered_file_exists(const char *folder, const char *stem, size_t index);

/* Reads that file as held_array_load does. If there are both, they must agree. */
bool numbered_file_load(const char *folder, const char *stem, size_t index,
                        const weft_value_info *wanted, held_array *out);

/* Fails if numbered_files_remove would take away the file at `path`. */
bool numbered_files_spare(const char *folder, const char *stem, size_t first, const char *path);

/* Removes the .npy files that are numbered `first` or higher. */
bool numbered_files_remove(const char *folder, const char *stem, size_t first);

#endif
