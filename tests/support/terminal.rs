//! Runs a command on a pseudo-terminal, as a person at a keyboard does.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{LocalModes, tcgetattr};

/// A wait fails after this time, so that no test hangs for ever.
const PATIENCE: Timespec = Timespec { tv_sec: 300, tv_nsec: 0 };

pub(crate) struct Terminal {
    process: Child,
    master: File,
    modes_at_start: LocalModes,
    /// What the command has printed since the last wait ended.
    unread: Vec<u8>,
}

impl Terminal {
    pub(crate) fn run(mut command: Command) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: both pointers are to integers, and the descriptors that they get belong to nothing else.
        let (master, slave) = unsafe {
            assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), null_mut()), 0);
            (File::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
        };
        fcntl_setfd(&master, FdFlags::CLOEXEC).and(fcntl_setfd(&slave, FdFlags::CLOEXEC)).unwrap();
        let modes_at_start = tcgetattr(&master).unwrap().local_modes;
        command.env("NO_COLOR", "1").stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: these two system calls may be made between fork and exec.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            })
        };
        Self { process: command.spawn().unwrap(), master, modes_at_start, unread: Vec::new() }
    }

    /// Returns false once the command has closed the terminal.
    fn read_more(&mut self) -> bool {
        let ready = poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&PATIENCE)).unwrap();
        assert!(ready > 0, "nothing more comes after:\n{}", String::from_utf8_lossy(&self.unread));
        let mut bytes = [0; 4096];
        let length = self.master.read(&mut bytes).unwrap_or(0);
        self.unread.extend(&bytes[..length]);
        length > 0
    }

    fn take_screen(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.unread)).replace("\r\n", "\n")
    }

    /// Waits until the screen ends with `end`, and returns what has been printed since the last wait.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, end: &str) -> String {
        while !self.unread.ends_with(end.as_bytes()) {
            assert!(self.read_more(), "no {end:?} after:\n{}", self.take_screen());
        }
        self.take_screen()
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn terminate(&self) {
        let process = rustix::process::Pid::from_child(&self.process);
        rustix::process::kill_process(process, rustix::process::Signal::TERM).unwrap();
    }

    /// Waits for the command to end with this code and to leave the terminal as it was. Returns the rest of the screen.
    #[track_caller]
    pub(crate) fn exits(mut self, code: i32) -> String {
        while self.read_more() {}
        let screen = self.take_screen();
        assert_eq!(self.process.wait().unwrap().code(), Some(code), "{screen}");
        assert_eq!(tcgetattr(&self.master).unwrap().local_modes, self.modes_at_start);
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
