//! Reads single keys from the terminal, with no Enter.

use std::cell::Cell;
use std::io::{self, stdin};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios, tcflush, tcgetattr, tcsetattr,
};

const CTRL_C: u8 = 3;
const CTRL_D: u8 = 4;
const ESCAPE: u8 = 27;
/// The bytes of one key, such as an arrow, follow each other within this time.
const SEQUENCE_PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// The letters of a word that someone types follow each other within this time.
const TYPING_PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 300_000_000 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keystroke {
    /// An ASCII letter in lower case, a digit or a sign.
    Character(char),
    Interrupt,
    EndOfInput,
    Other,
}

/// Holds the terminal in a mode with no echo and no line editing, and restores it when dropped. Ctrl-C and Ctrl-Z are
/// keys meanwhile, so neither can leave the terminal so.
pub(super) struct Keyboard {
    original: Termios,
}

impl Keyboard {
    pub(super) fn open() -> io::Result<Self> {
        let original = tcgetattr(stdin())?;
        let mut by_key = original.clone();
        by_key.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        by_key.special_codes[SpecialCodeIndex::VMIN] = 1;
        by_key.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(stdin(), OptionalActions::Now, &by_key)?;
        Ok(Self { original })
    }

    pub(super) async fn next_key(&self) -> Keystroke {
        tokio::task::spawn_blocking(read_key).await.unwrap_or(Keystroke::EndOfInput)
    }

    /// Throws keys away until `work` is done and the typing has paused, so that none answers a question that is not
    /// shown yet. Returns `None` for an interrupt.
    pub(super) async fn ignore_keys_during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let is_done = Cell::new(false);
        let working = async {
            let result = work.await;
            is_done.set(true);
            Ok(result)
        };
        let ignoring = async {
            loop {
                match tokio::task::spawn_blocking(read_key_unless_paused).await {
                    Ok(Some(Keystroke::Interrupt)) => return Err(()),
                    Ok(Some(Keystroke::EndOfInput)) | Err(_) => return Ok(()),
                    Ok(None) if is_done.get() => return Ok(()),
                    Ok(_) => {}
                }
            }
        };
        let (result, ()) = tokio::try_join!(working, ignoring).ok()?;
        let _ = tcflush(stdin(), QueueSelector::IFlush);
        Some(result)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        // Keys that are still unread were not meant for the shell.
        let _ = tcsetattr(stdin(), OptionalActions::Flush, &self.original);
    }
}

fn read_key_unless_paused() -> Option<Keystroke> {
    let input = stdin();
    poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&TYPING_PAUSE)).is_ok_and(|ready| ready > 0).then(read_key)
}

fn read_key() -> Keystroke {
    match read_byte(None) {
        // A terminal hands over a Ctrl-D that was typed before it left line mode as a zero.
        None | Some(CTRL_D | 0) => Keystroke::EndOfInput,
        Some(CTRL_C) => Keystroke::Interrupt,
        Some(ESCAPE) => skip_sequence(),
        Some(byte) if byte.is_ascii_graphic() => Keystroke::Character(byte.to_ascii_lowercase().into()),
        Some(_) => Keystroke::Other,
    }
}

/// Reads the rest of a key that began with an escape. Delete sends `ESC [ 3 ~`, which must not choose the third candidate.
fn skip_sequence() -> Keystroke {
    let next = || read_byte(Some(&SEQUENCE_PAUSE));
    match next() {
        Some(CTRL_C) => return Keystroke::Interrupt,
        Some(ESCAPE) => return skip_sequence(),
        Some(b'[' | b'O') => while next().is_some_and(|byte| (b' '..b'@').contains(&byte)) {},
        _ => {}
    }
    Keystroke::Other
}

/// Returns `None` at the end of the input, or if no byte comes within `patience`.
fn read_byte(patience: Option<&Timespec>) -> Option<u8> {
    let (input, mut byte) = (stdin(), [0]);
    loop {
        let read = match poll(&mut [PollFd::new(&input, PollFlags::IN)], patience) {
            Ok(0) => return None,
            ready => ready.and_then(|_| rustix::io::read(&input, &mut byte)),
        };
        match read {
            Err(Errno::INTR | Errno::AGAIN) => {}
            read => return (read == Ok(1)).then_some(byte[0]),
        }
    }
}
