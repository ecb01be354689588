/* base/os/files.h on Windows, through the calls that take UTF-16. */
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

#include "base/os/files.h"
#include "base/os/windows_access.h"

enum {
  SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
  TICKS_PER_SECOND = 10000000,
  LONGEST_PLAIN_PATH = MAX_PATH - 13, /* a folder's must leave room for an 8.3 name */
};

/* Sets errno from the last error of a Windows call. */
static bool failed(void) {
  switch (GetLastError()) {
  case ERROR_FILE_NOT_FOUND:
  case ERROR_PATH_NOT_FOUND:
  case ERROR_INVALID_DRIVE:
  case ERROR_BAD_NETPATH:
  case ERROR_BAD_NET_NAME:
    errno = ENOENT;
    break;
  case ERROR_ACCESS_DENIED:
  case ERROR_WRITE_PROTECT:
    errno = EACCES;
    break;
  case ERROR_SHARING_VIOLATION:
  case ERROR_LOCK_VIOLATION:
  case ERROR_USER_MAPPED_FILE:
    errno = EBUSY;
    break;
  case ERROR_FILE_EXISTS:
  case ERROR_ALREADY_EXISTS:
    errno = EEXIST;
    break;
  case ERROR_NOT_ENOUGH_MEMORY:
  case ERROR_OUTOFMEMORY:
  case ERROR_COMMITMENT_LIMIT:
    errno = ENOMEM;
    break;
  case ERROR_DISK_FULL:
    errno = ENOSPC;
    break;
  case ERROR_DIRECTORY:
    errno = ENOTDIR;
    break;
  case ERROR_INVALID_NAME:
    errno = EINVAL;
    break;
  case ERROR_NO_UNICODE_TRANSLATION:
    errno = EILSEQ;
    break;
  case ERROR_INSUFFICIENT_BUFFER:
  case ERROR_FILENAME_EXCED_RANGE:
    errno = ENAMETOOLONG;
    break;
  default:
    errno = EIO;
  }
  return false;
}

/* ---- Paths ---- */

typedef struct {
  wchar_t text[PATH_MAX + 32]; /* with room for a prefix and a suffix */
} wide_path;

/* A long path works only if it is absolute and begins with \\?\ or, on a server, \\?\UNC\. */
static bool widen(const char *path, wide_path *out) {
  wchar_t *text = out->text, full[PATH_MAX];
  if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, text, PATH_MAX))
    return failed();
  const DWORD length = GetFullPathNameW(text, PATH_MAX, full, NULL);
  if (length <= LONGEST_PLAIN_PATH || length >= PATH_MAX) return true;
  const bool is_remote = full[0] == L'\\' && full[1] == L'\\';
  if (is_remote && (full[2] == L'?' || full[2] == L'.')) return true;
  wcscat(wcscpy(text, is_remote ? L"\\\\?\\UNC" : L"\\\\?\\"), full + is_remote);
  return true;
}

static bool narrow(const wchar_t *text, char *out, int size) {
  return WideCharToMultiByte(CP_UTF8, 0, text, -1, out, size, NULL, NULL) || failed();
}

static HANDLE open_handle(const char *path, DWORD access, DWORD creation, DWORD flags,
                          SECURITY_ATTRIBUTES *security) {
  wide_path wide;
  if (!widen(path, &wide)) return NULL;
  HANDLE file = CreateFileW(wide.text, access, SHARE_ALL, security, creation, flags, NULL);
  if (file != INVALID_HANDLE_VALUE) return file;
  failed();
  return NULL;
}

/* A folder too. */
static HANDLE open_existing(const char *path, DWORD access) {
  return open_handle(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

const char *os_path_variable(const char *name, char buffer[PATH_MAX]) {
  wchar_t wide_name[64], value[PATH_MAX];
  MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, sizeof wide_name / sizeof *wide_name);
  const DWORD length = GetEnvironmentVariableW(wide_name, value, PATH_MAX);
  return length > 0 && length < PATH_MAX && narrow(value, buffer, PATH_MAX) ? buffer : NULL;
}

const char *os_file_name(const char *path) {
  const char *name = path[0] && path[1] == ':' ? path + 2 : path;
  for (const char *at = name; *at; at++) {
    if (*at == '/' || *at == '\\') name = at + 1;
  }
  return name;
}

/* These are devices in every folder, and stay so with spaces and an extension after them. A port's
 * number is one digit, which may be a superscript. */
static bool names_device(const char *name, size_t length) {
  static const char *const DEVICES[] = {"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"};
  const char *dot = memchr(name, '.', length);
  if (dot) length = (size_t)(dot - name);
  while (length > 0 && name[length - 1] == ' ') length--;
  for (size_t i = 0; i < sizeof DEVICES / sizeof *DEVICES; i++) {
    if (length == strlen(DEVICES[i]) && _strnicmp(name, DEVICES[i], length) == 0) return true;
  }
  if (length < 4 || (_strnicmp(name, "COM", 3) != 0 && _strnicmp(name, "LPT", 3) != 0))
    return false;
  return length == 4 ? name[3] >= '0' && name[3] <= '9'
                     : length == 5 && name[3] == '\xc2' && strchr("\xb9\xb2\xb3", name[4]);
}

/* A colon names a drive or a hidden stream. Windows drops dots and spaces from a name's end, so
 * ".. " would be "..". */
bool os_name_stays_in_folder(const char *name, size_t length) {
  if (length == 0 || (length == 1 && *name == '.')) return true;
  return !memchr(name, ':', length) && !strchr(". ", name[length - 1]) &&
         !names_device(name, length);
}

bool os_resolve(const char *path, char out_path[PATH_MAX]) {
  HANDLE file = open_existing(path, 0);
  if (!file) return false;
  wchar_t final[PATH_MAX];
  const DWORD length = GetFinalPathNameByHandleW(file, final, PATH_MAX, 0);
  if (length >= PATH_MAX) SetLastError(ERROR_FILENAME_EXCED_RANGE);
  const bool found = (length > 0 && length < PATH_MAX) || failed();
  CloseHandle(file);
  if (!found) return false;
  wchar_t *start = final + wcslen(L"\\\\?\\");
  if (wcsncmp(start, L"UNC\\", 4) == 0) *(start += 2) = L'\\';
  for (wchar_t *at = start; (at = wcschr(at, L'\\'));) *at = L'/';
  return narrow(start, out_path, PATH_MAX);
}

/* A file that is compressed or kept in a cloud is a reparse point too, but names no other file. */
bool path_is_link(const char *path) {
  HANDLE file = open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING,
                            FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
  if (!file) return false;
  FILE_ATTRIBUTE_TAG_INFO info;
  const bool is_link =
      GetFileInformationByHandleEx(file, FileAttributeTagInfo, &info, sizeof info) &&
      info.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT &&
      IsReparseTagNameSurrogate(info.ReparseTag);
  CloseHandle(file);
  return is_link;
}

/* ---- Status ---- */

static int64_t ticks_of(FILETIME time) {
  return (int64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

/* Programs can set all of a file's times here, so none of them is `changed`. */
static bool status_of_handle(HANDLE file, file_status *out_status) {
  enum { USUAL = 0644 };
  const int64_t seconds_to_1970 = 11644473600;
  *out_status = (file_status){.mode = USUAL};
  if (GetFileType(file) != FILE_TYPE_DISK) return true;
  BY_HANDLE_FILE_INFORMATION info;
  if (!GetFileInformationByHandle(file, &info)) return failed();
  const int64_t ticks = ticks_of(info.ftLastWriteTime);
  *out_status = (file_status){
      .device = info.dwVolumeSerialNumber,
      .inode = (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow,
      .size = (int64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow,
      .seconds = ticks / TICKS_PER_SECOND - seconds_to_1970,
      .nanoseconds = ticks % TICKS_PER_SECOND * 100,
      .mode = info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? MODE_FOLDER : MODE_PLAIN_FILE};
  access_describe(file, out_status);
  return true;
}

bool file_status_of(const char *path, file_status *out_status) {
  HANDLE file = open_existing(path, FILE_READ_ATTRIBUTES | READ_CONTROL);
  if (!file && errno == EACCES) file = open_existing(path, FILE_READ_ATTRIBUTES);
  const bool found = file && status_of_handle(file, out_status);
  if (file) CloseHandle(file);
  return found;
}

static HANDLE handle_of(int descriptor) {
  return (HANDLE)_get_osfhandle(descriptor);
}

bool file_status_of_descriptor(int descriptor, file_status *out_status) {
  return status_of_handle(handle_of(descriptor), out_status);
}

/* ---- Folders ---- */

/* A drive or a server's share cannot be made, so only the last failure counts. */
bool os_make_folders(const char *path, unsigned mode) {
  char prefix[PATH_MAX];
  if (snprintf(prefix, sizeof prefix, "%s/", path) >= PATH_MAX) {
    errno = ENAMETOOLONG;
    return false;
  }
  for (char *end = prefix + 1; *end && (end = strpbrk(end, "/\\")); *end++ = '/') {
    *end = '\0';
    wide_path wide;
    if (widen(prefix, &wide) && !CreateDirectoryW(wide.text, access_for_mode(mode))) failed();
  }
  const int error = errno;
  file_status made;
  if (file_status_of(path, &made) && file_is_folder(&made)) return true;
  errno = error;
  return false;
}

struct os_listing {
  HANDLE search;
  WIN32_FIND_DATAW entry;
  bool has_given_first;
  char name[3 * MAX_PATH];
};

os_listing *os_listing_open(const char *folder) {
  char pattern[PATH_MAX + 2];
  wide_path wide;
  (void)snprintf(pattern, sizeof pattern, "%s%s*", folder, *os_file_name(folder) ? "/" : "");
  os_listing *listing = widen(pattern, &wide) ? calloc(1, sizeof *listing) : NULL;
  if (!listing) return NULL;
  listing->search = FindFirstFileW(wide.text, &listing->entry);
  if (listing->search != INVALID_HANDLE_VALUE) return listing;
  failed();
  free(listing);
  return NULL;
}

const char *os_listing_next(os_listing *listing) {
  if (listing->has_given_first && !FindNextFileW(listing->search, &listing->entry)) return NULL;
  listing->has_given_first = true;
  return narrow(listing->entry.cFileName, listing->name, sizeof listing->name) ? listing->name
                                                                               : NULL;
}

void os_listing_close(os_listing *listing) {
  FindClose(listing->search);
  free(listing);
}

/* ---- Files ---- */

static int descriptor_of(HANDLE file, int flags) {
  if (!file) return -1;
  const int descriptor = _open_osfhandle((intptr_t)file, flags | _O_BINARY | _O_NOINHERIT);
  if (descriptor < 0) CloseHandle(file);
  return descriptor;
}

int os_open_to_read(const char *path) {
  return descriptor_of(open_existing(path, GENERIC_READ), _O_RDONLY);
}

int os_create_new(const char *path, unsigned mode) {
  HANDLE file = open_handle(path, GENERIC_WRITE, CREATE_NEW, 0, access_for_mode(mode));
  return descriptor_of(file, _O_WRONLY);
}

/* There is no umask, so a file keeps what it was created with. */
void os_set_mode(int descriptor, unsigned mode) {
  (void)descriptor, (void)mode;
}

void os_close(int descriptor) {
  _close(descriptor);
}

FILE *os_stream_of(int descriptor) {
  return _fdopen(descriptor, "wb");
}

FILE *os_open_stream(const char *path, bool to_write) {
  wide_path wide;
  return widen(path, &wide) ? _wfopen(wide.text, to_write ? L"wbN" : L"rbN") : NULL;
}

/* A file that is open or mapped cannot be replaced, but it can be moved out of the way. It is then
 * deleted, as far as Windows allows that; if not, it has a draft's name, which a cache clears away.
 */
bool os_rename(const char *from, const char *to) {
  wide_path source, target;
  if (!widen(from, &source) || !widen(to, &target)) return false;
  if (MoveFileExW(source.text, target.text, MOVEFILE_REPLACE_EXISTING)) return true;
  failed();
  const DWORD kept = FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY;
  wide_path aside = source;
  wcscat(aside.text, L"-0");
  if (GetFileAttributesW(target.text) & kept || !MoveFileW(target.text, aside.text)) return false;
  if (MoveFileW(source.text, target.text)) {
    DeleteFileW(aside.text);
    return true;
  }
  failed();
  MoveFileW(aside.text, target.text);
  return false;
}

bool os_remove(const char *path) {
  wide_path wide;
  return widen(path, &wide) && (DeleteFileW(wide.text) || failed());
}

bool os_flush_file(const char *path, bool (*gives_up)(void)) {
  if (gives_up()) return false;
  HANDLE file = open_existing(path, GENERIC_WRITE);
  const bool is_flushed = file && (FlushFileBuffers(file) || failed());
  if (file) CloseHandle(file);
  return is_flushed;
}

void os_date_file(const char *path, int seconds_ago) {
  HANDLE file = open_existing(path, FILE_WRITE_ATTRIBUTES);
  if (!file) return;
  FILETIME now;
  GetSystemTimeAsFileTime(&now);
  const int64_t ticks = ticks_of(now) - (int64_t)seconds_ago * TICKS_PER_SECOND;
  SetFileTime(file, NULL, NULL, &(FILETIME){(DWORD)ticks, (DWORD)(ticks >> 32)});
  CloseHandle(file);
}

uint64_t os_largest_file(void) {
  return UINT64_MAX;
}

const void *os_map_file(int descriptor, size_t size) {
  HANDLE mapping = CreateFileMappingW(handle_of(descriptor), NULL, PAGE_READONLY, 0, 0, NULL);
  const void *data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size) : NULL;
  if (!data) failed();
  if (mapping) CloseHandle(mapping);
  return data;
}

void os_unmap_file(const void *data, size_t size) {
  (void)size;
  UnmapViewOfFile(data);
}

void os_prefer_huge_file_pages(const void *data, size_t size) {
  (void)data, (void)size;
}

/* This is what unlocking does to pages that are not locked. */
void os_evict(const void *data, size_t size) {
  VirtualUnlock((void *)data, size);
}
