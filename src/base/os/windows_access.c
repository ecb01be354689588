#include "base/os/windows_access.h"

#include "base/os/files.h"
#include "base/system.h"

enum {
  READS = FILE_READ_DATA | GENERIC_ALL | (int)GENERIC_READ,
  WRITES = FILE_WRITE_DATA | FILE_APPEND_DATA | FILE_DELETE_CHILD | DELETE | WRITE_DAC |
           WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL,
  MODE_OWNER_USES = 0600,
};

/* This process's user, the system and the administrators, and a list that admits only them. */
enum { INSIDERS = 3 };
static DWORD insiders[INSIDERS][SECURITY_MAX_SID_SIZE / sizeof(DWORD)];
static DWORD private_list[(sizeof(ACL) + INSIDERS * sizeof(ACCESS_ALLOWED_ACE) + sizeof insiders) /
                          sizeof(DWORD)];
static SECURITY_DESCRIPTOR private_descriptor;

static void find_insiders(void) {
  static const WELL_KNOWN_SID_TYPE KINDS[INSIDERS] = {WinCreatorOwnerRightsSid, WinLocalSystemSid,
                                                      WinBuiltinAdministratorsSid};
  for (int i = 0; i < INSIDERS; i++)
    CreateWellKnownSid(KINDS[i], NULL, insiders[i], &(DWORD){sizeof *insiders});
  /* The user takes the place of "whoever owns the file". */
  union {
    TOKEN_USER found;
    char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
  } user;
  if (GetTokenInformation(GetCurrentProcessToken(), TokenUser, &user, sizeof user, &(DWORD){0}))
    CopySid(sizeof *insiders, insiders[0], user.found.User.Sid);

  ACL *list = (ACL *)private_list;
  InitializeAcl(list, sizeof private_list, ACL_REVISION);
  for (int i = 0; i < INSIDERS; i++) {
    AddAccessAllowedAceEx(list, ACL_REVISION, OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE,
                          FILE_ALL_ACCESS, insiders[i]);
  }
  InitializeSecurityDescriptor(&private_descriptor, SECURITY_DESCRIPTOR_REVISION);
  SetSecurityDescriptorDacl(&private_descriptor, TRUE, list, FALSE);
  SetSecurityDescriptorControl(&private_descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED);
}

static once insiders_found = ONCE_INIT;

/* The two that stand for a file's owner count as insiders, since the owner is judged apart. */
static bool is_other(PSID who) {
  for (int i = 0; i < INSIDERS; i++) {
    if (EqualSid(who, insiders[i])) return false;
  }
  return !IsWellKnownSid(who, WinCreatorOwnerSid) && !IsWellKnownSid(who, WinCreatorOwnerRightsSid);
}

static bool is_every_user(PSID who) {
  return IsWellKnownSid(who, WinWorldSid) || IsWellKnownSid(who, WinBuiltinUsersSid) ||
         IsWellKnownSid(who, WinAuthenticatedUserSid);
}

/* A rule that a folder only hands down counts for writing, since its new files get that rule. */
static unsigned mode_of_others(ACL *list) {
  bool all_read = false, some_cannot_read = false, some_write = false;
  for (DWORD i = 0; i < list->AceCount; i++) {
    void *entry;
    if (!GetAce(list, i, &entry)) return MODE_OTHERS_WRITE;
    ACCESS_ALLOWED_ACE *rule = entry; /* One that denies has the same layout. */
    if (rule->Header.AceType == ACCESS_DENIED_ACE_TYPE) {
      some_cannot_read |= (rule->Mask & READS) != 0;
    } else if (rule->Header.AceType == ACCESS_ALLOWED_ACE_TYPE) {
      some_write |= rule->Mask & WRITES && is_other(&rule->SidStart);
      all_read |= rule->Mask & READS && !(rule->Header.AceFlags & INHERIT_ONLY_ACE) &&
                  is_every_user(&rule->SidStart);
    } else {
      return MODE_OTHERS_WRITE;
    }
  }
  return (all_read && !some_cannot_read ? MODE_GROUP_READS | MODE_OTHERS_READ : 0) |
         (some_write ? MODE_OTHERS_WRITE : 0);
}

void access_describe(HANDLE file, file_status *status) {
  once_run(&insiders_found, find_insiders);
  DWORD descriptor[1024]; /* room for a hundred rules */
  PSID owner;
  ACL *list;
  BOOL has_list, is_default;
  status->mode |= MODE_OWNER_USES;
  if (!GetKernelObjectSecurity(file, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                               descriptor, sizeof descriptor, &(DWORD){0}) ||
      !GetSecurityDescriptorOwner(descriptor, &owner, &is_default) ||
      !GetSecurityDescriptorDacl(descriptor, &has_list, &list, &is_default)) {
    status->mode |= MODE_OTHERS_WRITE;
    return;
  }
  status->owner = !owner || is_other(owner);
  /* No list, as on FAT, lets everyone do everything. */
  status->mode |= has_list && list ? mode_of_others(list)
                                   : MODE_GROUP_READS | MODE_OTHERS_READ | MODE_OTHERS_WRITE;
}

bool os_is_ours_to_write(const file_status *status) {
  return !(status->mode & MODE_OTHERS_WRITE) && status->owner == 0;
}

SECURITY_ATTRIBUTES *access_for_mode(unsigned mode) {
  static SECURITY_ATTRIBUTES attributes = {sizeof attributes, &private_descriptor, FALSE};
  once_run(&insiders_found, find_insiders);
  return mode & MODE_OTHERS_READ ? NULL : &attributes;
}
