/* Windows' access lists, in terms of the modes that the rest of the code reasons with. "Others" are
 * all but this process's user, the administrators and the system. */
#ifndef WEFT_BASE_OS_WINDOWS_ACCESS_H
#define WEFT_BASE_OS_WINDOWS_ACCESS_H

#include <windows.h>

#include "base/file_status.h"

/* Adds the permissions to `mode`: others read if every user may, and write if any of them may.
 * `owner` is 0 unless it is one of the others. Where the list cannot be read, others write and do
 * not read, so that the file is neither trusted nor taken to be public. */
void access_describe(HANDLE file, file_status *status);

/* For a new file or folder. It keeps others out, unless `mode` lets them read: then it is NULL, and
 * leaves the permissions to the folder above. */
SECURITY_ATTRIBUTES *access_for_mode(unsigned mode);

#endif
