//! One Chrome process: finding it, starting it with no network, and making sure that it ends.
//!
//! Chrome starts on first use with an empty profile and without sitemend's environment variables. It is driven over a
//! pipe and opens no debugging port. A watchdog ends it and removes the profile when sitemend ends, even by `SIGKILL`.
//! It resolves no name, and its proxy does not exist.

pub(crate) mod devtools;
pub(crate) mod quota;

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{
    GetVersionParams, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide::detection::{self, DetectionOptions};
use rustix::io::{dup2, fcntl_dupfd_cloexec};
use sitemend_base::wording;
use sitemend_config::render::RenderConfig;
use tempfile::TempDir;
use tokio::net::unix::pipe;

use self::devtools::DevToolsSession;
use self::quota::ChromePermit;
use crate::{RenderError, within};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// Whatever a tab's interception does not see (sockets, popups, shared and service workers, Chrome's own
/// services) is sent to a proxy whose name, like every name, does not resolve.
const NO_NETWORK: &[&str] = &[
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
];

const UNATTENDED: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-breakpad",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-field-trial-config",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-remote-fonts",
    "--disable-hang-monitor",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-ipc-flooding-protection",
    "--deny-permission-prompts",
    "--force-prefers-reduced-motion",
    // This concerns Chrome's own window, which nobody sees.
    "--animation-duration-scale=0",
    "--hide-scrollbars",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
    "--window-size=500,200",
    "--js-flags=--max-old-space-size=1024",
    // The first three keep a tab in one process of its own; the rest fetch or start things unasked.
    "--disable-features=BackForwardCache,RenderDocument,ProcessPerSiteUpToMainFrameThreshold,\
     SpareRendererForSitePerProcess,Prerender2,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,\
     LocalNetworkAccessChecks,Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,PaintHolding,\
     WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI",
];

/// Chrome runs a site's code, so it does not inherit the variables that hold secrets.
const INHERITED: &[&str] =
    &["PATH", "HOME", "USER", "TMPDIR", "TZ", "LANG", "LD_LIBRARY_PATH", "FONTCONFIG_PATH", "XDG_RUNTIME_DIR"];

/// This script waits for its input to close, as it does however this process ends. Then it kills Chrome's process
/// group, and removes the profile with the socket folder that it points to.
const WATCHDOG: &str = r#"read _
kill -s KILL -- "-$1"
socket=$(readlink "$2/SingletonSocket") && rm -f "$socket" "${socket%/*}/SingletonCookie" && rmdir "${socket%/*}"
rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

pub(crate) struct Chrome {
    pub session: DevToolsSession,
    process: Child,
    watchdog: Child,
    profile: TempDir,
    pub permit: ChromePermit,
}

impl Chrome {
    pub(crate) async fn start(settings: &RenderConfig) -> Result<Self, RenderError> {
        let program = find_chrome(settings)?;
        let cannot_start = |why: String| {
            let advice = if why.to_lowercase().contains("sandbox") {
                "where its sandbox cannot work, set `[render] sandbox = false`"
            } else {
                "check `[render] chrome`, or pass `--render never`"
            };
            RenderError::Unavailable(format!("Chrome ({}) did not start: {why}; {advice}", program.display()))
        };
        let permit = ChromePermit::take().await;
        let chrome =
            Self::spawn(&program, settings.sandbox, permit).map_err(|error| cannot_start(error.to_string()))?;
        let no_downloads = SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Deny);
        match tokio::time::timeout(START_TIMEOUT, chrome.session.call(no_downloads)).await {
            Ok(Ok(_)) => Ok(chrome),
            Ok(Err(_)) => Err(cannot_start(chrome.failure_reason())),
            Err(_) => Err(cannot_start(format!("no answer in {}", humantime::format_duration(START_TIMEOUT)))),
        }
    }

    pub(crate) async fn is_responsive(&self) -> bool {
        within(PING_TIMEOUT, self.session.call(GetVersionParams {})).await.is_ok()
    }

    fn spawn(program: &Path, sandbox: bool, permit: ChromePermit) -> io::Result<Self> {
        let profile = tempfile::Builder::new().prefix("sitemend-chrome-").tempdir()?;
        let (chrome_reads, we_write) = io::pipe()?;
        let (we_read, chrome_writes) = io::pipe()?;
        let session = DevToolsSession::connect(
            pipe::Sender::from_owned_fd(we_write.into())?,
            pipe::Receiver::from_owned_fd(we_read.into())?,
        );

        let mut command = Command::new(program);
        command.args(NO_NETWORK).args(UNATTENDED).arg(format!("--user-data-dir={}", profile.path().display()));
        // Chrome refuses to run as root with its sandbox.
        if !sandbox || rustix::process::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("XDG_CONFIG_HOME", profile.path()).env("XDG_CACHE_HOME", profile.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(profile.path().join("stderr"))?);
        attach_debugging_pipes(&mut command, chrome_reads, chrome_writes);
        let mut process = command.process_group(0).spawn()?;

        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "sitemend-watchdog", &process.id().to_string()]).arg(profile.path());
        watchdog.env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin").process_group(0);
        match watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            Ok(watchdog) => Ok(Self { session, process, watchdog, profile, permit }),
            Err(error) => {
                let _ = process.kill().and_then(|()| process.wait());
                Err(error)
            }
        }
    }

    fn failure_reason(&self) -> String {
        let mut log = Vec::new();
        let _ =
            File::open(self.profile.path().join("stderr")).and_then(|file| file.take(1 << 16).read_to_end(&mut log));
        let log = String::from_utf8_lossy(&log);
        let line = log.lines().find(|line| line.contains("FATAL")).or_else(|| log.trim().lines().last());
        wording::shorten(line.unwrap_or("it ended without a word"), 300).into_owned()
    }
}

impl Drop for Chrome {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input. Chrome is reaped last, so that its id is still its own when killed.
        let _ = self.watchdog.wait();
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Returns the program that the config or `$CHROME` names, or else the headless shell, which takes less time than a whole
/// browser, or else the first browser that is on `PATH` or in a usual place.
fn find_chrome(settings: &RenderConfig) -> Result<PathBuf, RenderError> {
    let named = settings.chrome.clone().or_else(|| std::env::var_os("CHROME").map(PathBuf::from));
    let shell = || ["chrome-headless-shell", "chromium-headless-shell"].iter().find_map(|name| which::which(name).ok());
    named.or_else(shell).or_else(|| detection::default_executable(DetectionOptions::default()).ok()).ok_or_else(|| {
        RenderError::Unavailable("Chrome was not found; install Chrome or Chromium, or set `[render] chrome`".into())
    })
}

/// Passes the pipes on as descriptors 3 and 4, where Chrome reads commands and writes answers.
fn attach_debugging_pipes(command: &mut Command, commands: PipeReader, answers: PipeWriter) {
    let place = move || {
        // Both ends first move out of the way, as either may be 3 or 4 already.
        let moved = [fcntl_dupfd_cloexec(&commands, 5)?, fcntl_dupfd_cloexec(&answers, 5)?];
        for (pipe, number) in moved.iter().zip([3, 4]) {
            // SAFETY: this runs in the child, where the descriptor is only overwritten, and never closed.
            let mut target = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(number) });
            dup2(pipe, &mut target)?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec, `place` neither allocates nor locks.
    unsafe { command.pre_exec(place) };
}
