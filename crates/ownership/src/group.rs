//! Many systems give each user a group of their own, and let it write to all that they make.

use std::ffi::CStr;
use std::ptr::null_mut;

/// A group whose entry is longer has members.
const ENTRY_BYTES: usize = 4096;

/// Whether `group` is root's, or has this user's name and no other member.
pub fn is_private(group: u32) -> bool {
    let [mut user_text, mut group_text] = [[0; ENTRY_BYTES]; 2];
    let (for_user, for_group) = (user_text.as_mut_ptr(), group_text.as_mut_ptr());
    let (mut found_user, mut found_group) = (null_mut(), null_mut());
    // SAFETY: zeros are valid for both structures, and each buffer has the length given. What
    // was found points into those, with names that end in NUL and a list that ends in null.
    unsafe {
        let (mut user, mut entry): (libc::passwd, libc::group) = std::mem::zeroed();
        let id = crate::user();
        libc::getpwuid_r(id, &mut user, for_user, ENTRY_BYTES, &mut found_user);
        libc::getgrgid_r(group, &mut entry, for_group, ENTRY_BYTES, &mut found_group);
        if found_user.is_null() || found_group.is_null() {
            return group == crate::ROOT;
        }
        let is_user =
            |name: *mut libc::c_char| CStr::from_ptr(name) == CStr::from_ptr(user.pw_name);
        let members = (0..).map(|index| *entry.gr_mem.add(index));
        let mut members = members.take_while(|name| !name.is_null());
        group == crate::ROOT
            || user.pw_gid == group && is_user(entry.gr_name) && members.all(is_user)
    }
}
