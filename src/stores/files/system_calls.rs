//! The system calls behind a safe replacement, which the standard library lacks.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

/// Exchanges two names in one step. Returns false where the file system cannot.
pub(super) fn swap(one: &Path, other: &Path) -> io::Result<bool> {
    match rustix::fs::renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// While it is held, a program that opens the file for writing waits. Where the system grants none, it does nothing.
pub(super) struct Lease<'a>(Option<&'a File>);

impl Lease<'_> {
    pub(super) fn none() -> Self {
        Self(None)
    }

    pub(super) fn is_held(&self) -> bool {
        self.0.is_some()
    }
}

#[cfg(target_os = "linux")]
impl<'a> Lease<'a> {
    /// Takes a lease. Returns `None` if some program has the file open for writing.
    pub(super) fn take(file: &'a File) -> Option<Self> {
        const F_SETSIG: i32 = 10;
        // The holder is told of a waiting writer by a signal. The usual one, SIGIO, would end this process.
        if fcntl(file, F_SETSIG, libc::SIGURG) != 0 {
            return Some(Self(None));
        }
        // A save takes a moment, so wait that long.
        for _ in 0..20 {
            if fcntl(file, libc::F_SETLEASE, libc::F_RDLCK) == 0 {
                return Some(Self(Some(file)));
            }
            if io::Error::last_os_error().kind() != io::ErrorKind::WouldBlock || is_on_network(file) {
                return Some(Self(None));
            }
            std::thread::sleep(std::time::Duration::from_millis(25));
        }
        None
    }

    /// Whether a writer is waiting.
    pub(crate) fn has_waiting_writer(&self) -> bool {
        self.0.is_some_and(|file| fcntl(file, libc::F_GETLEASE, 0) != libc::F_RDLCK)
    }
}

#[cfg(target_os = "linux")]
impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(file) = self.0 {
            fcntl(file, libc::F_SETLEASE, libc::F_UNLCK);
        }
    }
}

/// rustix has no call for leases.
#[cfg(target_os = "linux")]
fn fcntl(file: &File, command: i32, argument: i32) -> i32 {
    // SAFETY: the descriptor is open, and these commands take a plain number.
    unsafe { libc::fcntl(file.as_raw_fd(), command, argument) }
}

/// NFS and SMB refuse a lease with the same error whether or not there is a writer.
#[cfg(target_os = "linux")]
fn is_on_network(file: &File) -> bool {
    const NFS_CIFS_SMB2: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    rustix::fs::fstatfs(file).is_ok_and(|about| NFS_CIFS_SMB2.contains(&(about.f_type as u32)))
}

#[cfg(target_os = "macos")]
impl<'a> Lease<'a> {
    pub fn take(_: &'a File) -> Option<Self> {
        Some(Self(None))
    }

    pub(crate) fn has_waiting_writer(&self) -> bool {
        false
    }
}

/// Copies extended attributes, which hold access lists and labels. One that this user may not set is left out.
#[cfg(target_os = "linux")]
pub(crate) fn copy_attributes(from: &File, to: &File) {
    const KERNEL_LIMIT: usize = 64 << 10;
    let (mut names, mut value) = (vec![0u8; KERNEL_LIMIT], vec![0u8; KERNEL_LIMIT]);
    let length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0) {
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(to, name, &value[..length], rustix::fs::XattrFlags::empty());
        }
    }
}

#[cfg(target_os = "macos")]
pub(crate) fn copy_attributes(from: &File, to: &File) {
    let what = libc::COPYFILE_ACL | libc::COPYFILE_XATTR;
    // SAFETY: both descriptors are open, and a null state is allowed.
    unsafe { libc::fcopyfile(from.as_raw_fd(), to.as_raw_fd(), std::ptr::null_mut(), what) };
}
