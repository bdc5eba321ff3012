//! The system calls behind a safe replacement, which the standard library lacks.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Exchanges two names in one step. False where the file system cannot.
pub fn swap(one: &Path, other: &Path) -> io::Result<bool> {
    let (one, other) = (CString::new(one.as_os_str().as_bytes())?, CString::new(other.as_os_str().as_bytes())?);
    // SAFETY: both strings end in NUL and outlive the call.
    #[cfg(target_os = "linux")]
    let result = unsafe {
        let here = libc::AT_FDCWD;
        libc::syscall(libc::SYS_renameat2, here, one.as_ptr(), here, other.as_ptr(), libc::RENAME_EXCHANGE)
    };
    // SAFETY: as above.
    #[cfg(target_os = "macos")]
    let result = unsafe { libc::renamex_np(one.as_ptr(), other.as_ptr(), libc::RENAME_SWAP) };
    match (result, io::Error::last_os_error()) {
        (0, _) => Ok(true),
        (_, error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOSYS | libc::ENOTSUP)) => Ok(false),
        (_, error) => Err(error),
    }
}

/// While it is held, a program that opens the file for writing waits. Where the system grants none, it does nothing.
pub struct Lease<'a>(Option<&'a File>);

impl Lease<'_> {
    pub fn none() -> Self {
        Self(None)
    }

    pub fn is_held(&self) -> bool {
        self.0.is_some()
    }
}

#[cfg(target_os = "linux")]
impl<'a> Lease<'a> {
    /// None if some program has the file open for writing.
    pub fn take(file: &'a File) -> Option<Self> {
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
    pub fn has_waiting_writer(&self) -> bool {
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

#[cfg(target_os = "linux")]
fn fcntl(file: &File, command: i32, argument: i32) -> i32 {
    // SAFETY: the descriptor is open, and these commands take a plain number.
    unsafe { libc::fcntl(file.as_raw_fd(), command, argument) }
}

/// NFS and SMB refuse a lease with the same error whether or not there is a writer.
#[cfg(target_os = "linux")]
fn is_on_network(file: &File) -> bool {
    const NFS_CIFS_SMB2: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    // SAFETY: all zeros is a valid `statfs`, and the call writes only within it.
    let mut about: libc::statfs = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    unsafe { libc::fstatfs(file.as_raw_fd(), &mut about) == 0 && NFS_CIFS_SMB2.contains(&(about.f_type as u32)) }
}

#[cfg(target_os = "macos")]
impl<'a> Lease<'a> {
    pub fn take(_: &'a File) -> Option<Self> {
        Some(Self(None))
    }

    pub fn is_wanted(&self) -> bool {
        self.0.is_some()
    }
}

/// Extended attributes, which hold access lists and labels. One that this user may not set is left out.
#[cfg(target_os = "linux")]
pub fn copy_attributes(from: &File, to: &File) {
    const KERNEL_LIMIT: usize = 64 << 10;
    let (mut names, mut value) = (vec![0u8; KERNEL_LIMIT], vec![0u8; KERNEL_LIMIT]);
    // SAFETY: each buffer is as long as is stated, and the kernel ends each name in NUL.
    unsafe {
        let length = libc::flistxattr(from.as_raw_fd(), names.as_mut_ptr().cast(), names.len());
        for name in names[..length.max(0) as usize].split_inclusive(|byte| *byte == 0) {
            let length =
                libc::fgetxattr(from.as_raw_fd(), name.as_ptr().cast(), value.as_mut_ptr().cast(), value.len());
            if let Ok(length) = usize::try_from(length) {
                libc::fsetxattr(to.as_raw_fd(), name.as_ptr().cast(), value.as_ptr().cast(), length, 0);
            }
        }
    }
}

#[cfg(target_os = "macos")]
pub fn copy_attributes(from: &File, to: &File) {
    let what = libc::COPYFILE_ACL | libc::COPYFILE_XATTR;
    // SAFETY: both descriptors are open, and a null state is allowed.
    unsafe { libc::fcopyfile(from.as_raw_fd(), to.as_raw_fd(), std::ptr::null_mut(), what) };
}
