//! Notifications, through the daemon.
