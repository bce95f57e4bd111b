"""Who owns a file on Windows, and who may open it."""

import _winapi
import ctypes
import sys
from ctypes import byref, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPWSTR

from axiowl.system import win_api

assert sys.platform == "win32"

function = win_api.function

_FILE, _TOKEN_QUERY, _TOKEN_USER, _SDDL_REVISION = 1, 8, 1, 1
_OWNER, _ACCESS_LIST, _NOT_INHERITED = 1, 4, 0x8000_0000
_SYSTEM, _ADMINISTRATORS = "S-1-5-18", "S-1-5-32-544"

_P = c_void_p
_open_token = function("advapi32", "OpenProcessToken", BOOL, HANDLE, DWORD, _P)
_read_token = function("advapi32", "GetTokenInformation", BOOL, HANDLE, DWORD, _P, DWORD, _P)
_sid_to_text = function("advapi32", "ConvertSidToStringSidW", BOOL, _P, _P)
_get_security = function("advapi32", "GetNamedSecurityInfoW", DWORD, LPCWSTR, DWORD, DWORD, _P, _P, _P, _P, _P)
_set_security = function("advapi32", "SetNamedSecurityInfoW", DWORD, LPCWSTR, DWORD, DWORD, _P, _P, _P, _P)
_parse = function("advapi32", "ConvertStringSecurityDescriptorToSecurityDescriptorW", BOOL, LPCWSTR, DWORD, _P, _P)
_unparse = function("advapi32", "ConvertSecurityDescriptorToStringSecurityDescriptorW", BOOL, _P, DWORD, DWORD, _P, _P)
_list_of = function("advapi32", "GetSecurityDescriptorDacl", BOOL, _P, _P, _P, _P)
_free = ctypes.WinDLL("kernel32").LocalFree


def _taken(text: LPWSTR) -> str:
    try:
        return text.value or ""
    finally:
        _free(text)


def _sid_text(sid: c_void_p) -> str:
    _sid_to_text(sid, byref(text := LPWSTR()))
    return _taken(text)


def _this_user() -> str:
    _open_token(_winapi.GetCurrentProcess(), _TOKEN_QUERY, byref(token := HANDLE()))
    try:
        record = ctypes.create_string_buffer(256)  # it starts with a pointer to the id
        _read_token(token, _TOKEN_USER, record, len(record), byref(DWORD()))
        return _sid_text(c_void_p.from_buffer(record))
    finally:
        _winapi.CloseHandle(token.value or 0)


USER = _this_user()


def is_own(path: str) -> bool:
    """What this user makes in an elevated terminal belongs to the administrators, who can read anything anyway."""
    owner, descriptor = c_void_p(), c_void_p()
    _get_security(path, _FILE, _OWNER, byref(owner), None, None, None, byref(descriptor))
    try:
        return bool(owner) and _sid_text(owner) in (USER, _ADMINISTRATORS, _SYSTEM)
    finally:
        _free(descriptor)


def access_list(path: str) -> str:
    """In SDDL."""
    _get_security(path, _FILE, _ACCESS_LIST, None, None, None, None, byref(descriptor := c_void_p()))
    try:
        _unparse(descriptor, _SDDL_REVISION, _ACCESS_LIST, byref(text := LPWSTR()), None)
        return _taken(text)
    finally:
        _free(descriptor)


def keep_to_user(path: str) -> None:
    """Only this user and the system may open it, and whatever a folder holds or will hold."""
    rules = f"(A;OICI;FA;;;SY)(A;OICI;FA;;;{USER})"
    if access_list(path) in (f"D:P{rules}", f"D:PAI{rules}"):
        return  # setting it walks the whole tree
    _parse(f"D:P{rules}", _SDDL_REVISION, byref(descriptor := c_void_p()), None)
    try:
        _list_of(descriptor, byref(BOOL()), byref(entries := c_void_p()), byref(BOOL()))
        _set_security(path, _FILE, _ACCESS_LIST | _NOT_INHERITED, None, None, entries, None)
    finally:
        _free(descriptor)
